"""Tables on disk give the model that they would in memory."""

import gc
import itertools
import pickle

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score

import condex
from platforms import WINDOWS, needs_memory_cap
from samples import run_python

ESTIMATORS = [
    condex.KernelRegressor(n_landmarks=50),
    condex.BoostingRegressor(n_estimators=10, early_stopping=True),
    condex.Nystroem(n_components=20, length_scale="median"),
    condex.KernelPCA(n_landmarks=20, length_scale="median"),
]


def in_parts(values, ends=(0, 500, 500, 501, 1700, 2400)):
    return [getattr(values, "iloc", values)[a:b] for a, b in itertools.pairwise(ends)]


def model_bytes(estimator, *inputs, **more):
    return clone(estimator).fit(*inputs, **more).model_.to_bytes()


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_parquet_dataset_gives_the_same_model(tmp_path, shop, estimator):
    X, y = shop[0].astype({"size": int}), shop[1]
    table = pa.Table.from_pandas(X.assign(sales=y), preserve_index=False)
    for number, part in enumerate(in_parts(table)):
        pq.write_table(part, tmp_path / f"{number}.parquet", row_group_size=700)
    dataset = ds.dataset(tmp_path)
    if hasattr(estimator, "transform"):
        dataset = condex.Batches(dataset, columns=X.columns)
    fitted = clone(estimator).fit(dataset, "sales")
    assert fitted.model_.to_bytes() == model_bytes(estimator, X, y)
    apply = getattr(fitted, "transform", None) or fitted.predict
    assert_array_equal(apply(dataset), apply(X))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_memory_map_and_a_generator_of_pairs_give_the_same_model(tmp_path, estimator):
    X = np.random.default_rng(0).random((2400, 3), dtype=np.float32)
    y = np.sin(5 * X[:, 0])
    np.save(tmp_path / "X.npy", X)
    expected = model_bytes(estimator, X, y)
    assert model_bytes(estimator, np.load(tmp_path / "X.npy", mmap_mode="r"), y) == expected
    batches = condex.Batches(zip(in_parts(X), in_parts(y), strict=True), directory=tmp_path)
    assert model_bytes(estimator, batches) == model_bytes(estimator, batches, y) == expected
    if WINDOWS:  # The file has a name there for as long as it is in use.
        del batches
        gc.collect()
    assert [path.name for path in tmp_path.iterdir()] == ["X.npy"]


@pytest.mark.parametrize("labels", [[False, True], [3, 7], ["no", "yes"]])
def test_named_columns_are_not_features_and_labels_keep_their_type(shop, labels):
    X, y = shop[0].astype({"size": int}), np.array(labels)[(shop[1] > 1).to_numpy().astype(int)]
    weights, estimator = np.arange(len(y)) % 3, condex.BoostingClassifier(n_estimators=5)
    parts = in_parts(X.assign(label=y, weight=weights))
    parts[3], parts[4] = parts[3].iloc[:, ::-1], pl.from_pandas(parts[4])
    fitted = clone(estimator).fit(condex.Batches(parts), "label", "weight")
    assert fitted.model_.to_bytes() == model_bytes(estimator, X, y, weights)
    assert list(map(type, fitted.classes_.tolist())) == list(map(type, labels))


@pytest.mark.parametrize("classifies", [False, True])
def test_scores_predictions_and_diagnoses_take_names_as_the_fit_does(shop, classifies):
    X, y = shop[0], shop[1] > 1 if classifies else shop[1]
    weights, offset = np.arange(len(y)) % 3, np.linspace(-1, 1, len(y))
    table = ds.dataset(pa.Table.from_pandas(X.assign(y=y, w=weights, o=offset)))
    kind = condex.BoostingClassifier if classifies else condex.BoostingRegressor
    fitted = kind(n_estimators=5).fit(table, "y", "w", offset="o")
    expected = fitted.predict(X, offset=offset)
    for method in (fitted.predict, fitted.model_.predict, fitted.model_.explain):
        assert_array_equal(method(table, offset="o"), method(X, offset=offset))
    score = (accuracy_score if classifies else r2_score)(y, expected, sample_weight=weights)
    assert fitted.score(table, "y", "w", offset="o") == score
    assert fitted.score(condex.Batches([(X, y)]), sample_weight=weights, offset=offset) == score
    regions = {"cheap": lambda rows: np.asarray(rows.to_table()["price"]) < 0}
    report = condex.diagnose(fitted, table, "y", regions, offset="o")
    in_memory = condex.diagnose(
        fitted, X.assign(w=weights), y, {"cheap": X.price < 0}, offset=offset
    )
    assert str(report) == str(in_memory)
    assert report.features["day"].is_date
    with pytest.raises(ValueError, match="only the columns of a dataset or Batches"):
        fitted.predict(X.assign(o=offset), offset="o")
    with pytest.raises(ValueError, match="requires y"):
        fitted.score(X, offset=offset)


@pytest.mark.parametrize("kind", [condex.Nystroem, condex.KernelPCA, condex.KernelCCA])
def test_fit_transform_reads_a_dataset_once(shop, kind):
    scans = []

    class Counted(ds.InMemoryDataset):
        def to_batches(self, *arguments, **options):
            scans.append(1)
            return super().to_batches(*arguments, **options)

    X, y, estimator = shop[0][["price", "stock"]], shop[1], kind(n_components=2)
    estimator.set_params(**{} if kind is condex.Nystroem else {"n_landmarks": 9})
    found = estimator.fit_transform(Counted(pa.Table.from_pandas(X)), y)
    assert len(scans) == 1
    assert_allclose(found, estimator.fit(X, y).transform(X), atol=1e-12)


def test_several_targets_and_validation_batches(shop):
    X, Y = shop[0], np.column_stack([shop[1], -2 * shop[1]])
    table = X.assign(a=Y[:, 0], b=Y[:, 1])
    estimator = condex.BoostingRegressor(n_estimators=5)
    held_out = {"X_val": condex.Batches([table.iloc[::7]]), "y_val": ["a", "b"]}
    assert model_bytes(estimator, condex.Batches(in_parts(table)), ["a", "b"], **held_out) == (
        model_bytes(estimator, X, Y, X_val=X.iloc[::7], y_val=Y[::7])
    )


@pytest.mark.parametrize(
    ("batches", "y", "message"),
    [
        ([], [], "no rows"),
        ([[[1.0, 2.0]], [[1.0]]], [1, 2], "differ in their columns"),
        ([[[1.0]], [["a"]]], [1, 2], "text in some partitions and numbers in others"),
        ([pa.table({"a": [1]}), pa.table({"b": [1]})], [1, 2], r"lacks 1 column.*'a'"),
        ([pa.table({"a": [1]})], "b", "y names 'b', which is not a column"),
        ([([[1.0]], [1, 2])], None, "X has 1 rows, and its y 2"),
        ([([[1.0]], [1]), [[2.0]]], None, "only some of the batches"),
        ([[[1.0]]], None, "requires y"),
        ([csr_array(np.eye(2))], [1, 2], "cannot be sparse"),
        ([([[1.0]], [1]), ([[2.0]], [[1, 2]])], None, "differ in their number of outputs"),
        (1.5, [1], "takes an iterable of tables.*not a float"),
        ("rows.parquet", [1], r"pyarrow\.dataset\.dataset\(path\), not a str"),
    ],
)
def test_bad_batches_are_refused(batches, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        condex.BoostingRegressor().fit(condex.Batches(batches), y)


def test_a_generator_that_failed_midway_is_not_taken_for_the_whole_table():
    def rows():
        yield [[1.0]], [1.0]
        yield [[2.0]], [1.0, 2.0]
        yield [[3.0]], [3.0]

    batches = condex.Batches(rows())
    for message in ("its y 2", "cannot start again"):
        with pytest.raises(ValueError, match=message):
            condex.BoostingRegressor().fit(batches)


@needs_memory_cap
def test_a_table_larger_than_the_memory_that_may_be_allocated(tmp_path):
    code = f"""
        import re, resource, numpy as np, condex
        kernel = condex.KernelRegressor(n_landmarks=20, length_scale=9.0)
        pca = condex.KernelPCA(n_landmarks=20)
        batch = np.random.default_rng(0).random((4000, 200))
        kernel.fit(batch, batch[:, 0])
        used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (used + (150 << 20),) * 2)
        batches = condex.Batches([(batch, batch[:, 0])] * 50, directory={str(tmp_path)!r})  # 320 MB
        print([estimator.fit(batches).n_features_in_ for estimator in (kernel, pca)])
    """
    assert run_python(code).strip() == "[200, 200]"


@pytest.mark.parametrize("index", [None, "order"])
def test_a_stored_pandas_index_is_not_a_feature(tmp_path, shop, index):
    X, y = shop[0][["price", "region"]].rename_axis(index), shop[1]
    estimator = condex.BoostingRegressor(n_estimators=2)
    X.assign(sales=y).to_parquet(tmp_path, partition_cols=["region"], index=True)
    dataset = ds.dataset(tmp_path, partitioning="hive")
    assert estimator.fit(dataset, "sales").feature_names_in_.tolist() == ["price", "region"]
    if index is None:
        table = pa.Table.from_pandas(X, preserve_index=True)
        for given in (table, condex.Batches(table.to_batches(700))):
            assert model_bytes(estimator, given, y) == model_bytes(estimator, X, y)
    else:
        asked = condex.Batches(dataset, columns=["order", "sales"])
        assert estimator.fit(asked, "sales").feature_names_in_.tolist() == ["order"]


def test_labels_keep_their_type_in_records_and_object_columns(shop):
    table = shop[0][["price"]].assign(label=(shop[1] > 1).astype(object)).iloc[:50]
    estimator = condex.BoostingClassifier(n_estimators=1)
    numbered = table.rename(columns={"label": 7})
    for batch, name in ((table.to_dict("records"), "label"), (numbered, "7")):
        assert estimator.fit(condex.Batches([batch]), name).classes_.dtype == bool


def test_batches_can_be_pickled_after_use(shop):
    batches, estimator = condex.Batches(in_parts(shop[0])), condex.BoostingRegressor(n_estimators=2)
    expected = model_bytes(estimator, batches, shop[1])
    assert model_bytes(estimator, pickle.loads(pickle.dumps(batches)), shop[1]) == expected


def test_both_views_of_a_canonical_correlation_may_be_batches(shop):
    views, cca = (shop[0][["price"]], shop[1].to_frame()), condex.KernelCCA(1, n_landmarks=9)
    batches = (condex.Batches(in_parts(view)) for view in views)
    assert model_bytes(cca, *batches) == model_bytes(cca, *views)


def test_a_near_miss_is_told_what_to_pass(shop):
    X, fit = shop[0], condex.BoostingRegressor().fit
    for stream in ("rows.parquet", iter([X])):
        with pytest.raises(TypeError, match=r"not a table.*condex\.Batches"):
            fit(stream, "price")
    with pytest.raises(ValueError, match="only the columns of a dataset or Batches"):
        fit(X, "price")
    with pytest.raises(ValueError, match="columns names 'cost'"):
        fit(condex.Batches(ds.dataset(pa.table(X)), columns=["cost"]), "price")
    with pytest.raises(TypeError, match="must be a list of names"):
        condex.Batches([X], columns="price")
