"""One table gives one answer: every type of column, in every container and every role.

Each type is built beside the plain floats or strings that it stands for, which give the answer.
"""

import datetime
import subprocess
import sys
from decimal import Decimal
from functools import cache

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

import condex
import condex.dask
from condex._input.vectors import read_groups
from estimators import answers, every_estimator, reloaded

# More than are read without a library's dictionary.
ROWS = 300
CODES = np.arange(ROWS) * 5 % 6
GAPS = np.arange(ROWS) % 11 == 3
NOISE = np.random.default_rng(0).normal(size=ROWS)
Y = CODES**2 + NOISE

WHOLE = [1, 2, 3, 5, 8, 13]
TEXT = ["a", "b", "c", "d", "Łódź", "東京"]
DECIMALS = [Decimal(text) for text in ("0.07", "0.35", "1.13", "2.01", "4.35", "8.20")]
DAYS = [datetime.date(2024, month, 1) for month in range(1, 7)]
SECONDS = [86400.0 * (day - datetime.date(1970, 1, 1)).days for day in DAYS]
MONTHS = pd.period_range("2024-01", periods=6, freq="M")
BINS = pd.IntervalIndex.from_breaks(range(7))
NANOSECONDS = [pd.Timestamp.min.value, -1, 0, 1_500_000_000, 2**60, pd.Timestamp.max.value]


def arrow(values, kind=None):
    return pd.arrays.ArrowExtensionArray(pa.array(values, kind))


# Six values, and what they stand for.
TYPES = {
    "float": (np.array(WHOLE) / 3, np.array(WHOLE) / 3),
    "float32": (pd.array(WHOLE, "Float32"), WHOLE),
    "int": (pd.array(WHOLE, "Int64"), WHOLE),
    "uint8": (arrow(WHOLE, pa.uint8()), WHOLE),
    "bool": (pd.array([False, True] * 3), [0, 1] * 3),
    "arrow bool": (arrow([False, True] * 3), [0, 1] * 3),
    "decimal": (np.array(DECIMALS), list(map(float, DECIMALS))),
    "arrow decimal": (arrow(DECIMALS), list(map(float, DECIMALS))),
    "date": (arrow(DAYS), SECONDS),
    "datetime": (np.array(DAYS, "M8[ms]"), SECONDS),
    "zoned": (pd.to_datetime(DAYS, utc=True).tz_convert("Asia/Tokyo"), SECONDS),
    "extreme times": (
        np.array(NANOSECONDS, "M8[ns]"),
        [n // 10**9 + n % 10**9 / 1e9 for n in NANOSECONDS],
    ),
    "duration": (np.array(WHOLE, "m8[s]").astype("m8[ns]"), WHOLE),
    "time": (arrow([datetime.time(0, 0, second) for second in WHOLE]), WHOLE),
    "period": (MONTHS, SECONDS),
    "interval": (BINS, list(map(str, BINS))),
    "text": (pd.array(TEXT, "str"), TEXT),
    "arrow text": (arrow(TEXT), TEXT),
    "category": (pd.Categorical(TEXT, ["unused", *TEXT[::-1]]), TEXT),
    "arrow category": (arrow(pa.array(TEXT).dictionary_encode()), TEXT),
    "int category": (pd.Categorical(WHOLE), WHOLE),
    "decimal category": (pd.Categorical(arrow(DECIMALS)), list(map(float, DECIMALS))),
    "date category": (pd.Categorical(np.array(DAYS, "M8[ns]")), SECONDS),
    "period category": (pd.Categorical(MONTHS), list(map(str, MONTHS))),
    "cut": (pd.cut(np.arange(6) + 0.5, range(7)), list(map(str, BINS))),
}
TIMES = {"date", "datetime", "zoned", "extreme times", "duration", "time", "period"}


@cache
def frames(kind, gaps=True):
    """The typed frame, and the plain one."""
    rows = np.where(GAPS & gaps, -1, CODES)
    values, plain = TYPES[kind]
    plain = np.array(plain, object if isinstance(plain[0], str) else float)
    return [
        pd.DataFrame({"x": NOISE, "c": pd.Series(six).array.take(rows, allow_fill=True)})
        for six in (values, plain)
    ]


def halves(frame):
    return [frame[:20], frame[20:]]


def as_arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def as_files(frame, folder):
    paths = [str(folder / f"{len(frame)}-{k}.parquet") for k in range(2)]
    for part, path in zip(halves(frame), paths, strict=True):
        part.to_parquet(path, index=False)
    return paths


def as_dask(frame):
    # Otherwise Dask makes text of decimals.
    with dask.config.set({"dataframe.convert-string": frame.c.dtype != object}):
        return dd.from_pandas(frame, 3)


CONTAINERS = {
    "pandas": lambda frame, _: frame,
    "objects": lambda frame, _: frame.astype(object),
    "records": lambda frame, _: frame.to_dict("records"),
    "arrow": lambda frame, _: pa.concat_tables(map(as_arrow, halves(frame))),
    "record batch": lambda frame, _: as_arrow(frame).to_batches()[0],
    "arrow in pandas": lambda frame, _: as_arrow(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda frame, _: pl.from_arrow(as_arrow(frame)),
    "parquet": lambda frame, folder: ds.dataset(as_files(frame, folder)),
    "parquet in polars": lambda frame, folder: pl.read_parquet(as_files(frame, folder)),
    "batches": lambda frame, _: condex.Batches([frame[:20], as_arrow(frame[20:])]),
    "dask": lambda frame, _: as_dask(frame),
}
KEEP_CATEGORIES = {"pandas", "arrow", "record batch", "arrow in pandas", "batches", "dask"}


def exists(kind, container):
    """Arrow cannot write these to Parquet, and elsewhere a category of periods becomes dates."""
    if kind == "period category":
        return container in KEEP_CATEGORIES
    return not (kind == "cut" and "parquet" in container)


def product(kinds, containers=CONTAINERS):
    pairs = [(kind, name) for kind in kinds for name in containers if exists(kind, name)]
    return pytest.mark.parametrize(("kind", "container"), pairs)


@pytest.fixture(scope="module")
def client():
    """It is not the default client, and with one worker it rounds as a local fit does."""
    settings = {"processes": False, "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    with Client(n_workers=1, threads_per_worker=1, **settings) as started:
        yield started


@pytest.fixture
def fit_any(client):
    def fit(estimator, X, y, **more):
        if isinstance(X, dd.DataFrame):
            return condex.dask.fit(estimator, X, y, client=client, **more)
        return estimator.fit(X, y, **more)

    return fit


def kernel(**settings):
    """Unlike a tree, it shows any change in a value."""
    fixed = {"n_landmarks": 12, "landmarks": "uniform", "length_scale": 2, "penalty": 1e-3}
    return condex.KernelRegressor(**fixed, precision="float64", **settings)


@cache
def expected_model(kind):
    """Fitted on the plain frame, but for dates and durations, which numbers would not take."""
    declared = ["c"] if "category" in kind or kind == "cut" else None
    return kernel(categorical_features=declared).fit(frames(kind)[kind not in TIMES], Y)


@product(TYPES)
def test_as_features(kind, container, fit_any, tmp_path):
    (typed, plain), expected = frames(kind), expected_model(kind)
    for rows in 30, ROWS:
        X = CONTAINERS[container](typed[:rows], tmp_path)
        if container == "dask":
            found = condex.dask.predict(expected, X).compute(scheduler="sync")
        else:
            found = expected.predict(X)
        assert_array_equal(found, expected.predict(plain[:rows]))
    # Listing a column also takes its order away.
    is_declared = container in KEEP_CATEGORIES and kind != "cut"
    declared = None if is_declared else expected.categorical_features
    fitted = fit_any(kernel(categorical_features=declared), X, Y)
    assert_array_equal(fitted.predict(plain), expected.predict(plain))


@pytest.mark.parametrize("kind", TYPES)
def test_in_one_row(kind):
    (typed, plain), model = frames(kind), expected_model(kind).model_
    typed, expected = typed[:8], model.predict(plain[:8])
    forms = [
        [typed.iloc[i] for i in range(8)],
        typed.to_dict("records"),
        typed.itertuples(),
        typed.to_numpy(object),
        zip(typed.x.array, typed.c.array, strict=True),
    ]
    # Arrow gives periods and intervals as their storage, and Python's times have no nanoseconds.
    if not kind.startswith(("period", "interval", "cut", "extreme")):
        forms += [as_arrow(typed).to_pylist(), pl.from_arrow(as_arrow(typed)).iter_rows()]
    for rows in forms:
        assert_allclose([model.predict_one(row) for row in rows], expected, rtol=1e-12)


def with_column(frame, container, folder):
    """X, and the column "c" as users of that container pass it."""
    table = CONTAINERS[container](frame, folder)
    if container in ("parquet", "batches"):
        return table, "c"
    if container == "records":
        return frame[["x"]], [row["c"] for row in table]
    return (table[["x"]] if container == "dask" else frame[["x"]]), table["c"]


def trees(make=condex.BoostingRegressor, **settings):
    return make(n_estimators=2, learning_rate=0.5, **settings)


NUMBERS = ["float32", "int", "uint8", "bool", "arrow decimal", "duration", "int category"]
LABELS = ["int", "arrow bool", "text", "category", "arrow category", "int category", "cut"]
ROLES = {
    "y": (NUMBERS, lambda fit, X, c: fit(trees(), X, c)),
    "weights": (NUMBERS, lambda fit, X, c: fit(trees(), X, Y, sample_weight=c)),
    "classes": (LABELS, lambda fit, X, c: fit(trees(condex.BoostingClassifier), X, c)),
    "groups": (
        [*LABELS, "arrow decimal", "zoned", "period"],
        lambda fit, X, c: fit(trees(early_stopping=True), X, Y, groups=c),
    ),
}


@pytest.mark.parametrize(
    ("role", "kind", "container"),
    [(r, k, c) for r in ROLES for k in ROLES[r][0] for c in CONTAINERS if exists(k, c)],
)
def test_beside_the_features(role, kind, container, fit_any, tmp_path):
    (typed, plain), fit = frames(kind, gaps=False), ROLES[role][1]
    expected = fit(fit_any, plain[["x"]], plain.c.to_numpy())
    fitted = fit(fit_any, *with_column(typed, container, tmp_path))
    assert_array_equal(answers(fitted, plain), answers(expected, plain))
    if role == "classes":
        assert fitted.classes_.tolist() == expected.classes_.tolist()
        assert fitted.classes_.dtype.kind in ("b" if "bool" in kind else "iOU")
    with pytest.raises(ValueError, match=r"(y|sample_weight|groups) contains .*(NaN|missing)"):
        fit(fit_any, *with_column(frames(kind)[0], container, tmp_path))


@product(NUMBERS, ["pandas", "objects", "arrow", "record batch", "polars"])
def test_as_several_outputs(kind, container):
    (typed, plain), X = frames(kind, gaps=False), NOISE[:, None]
    fitted = trees().fit(X, CONTAINERS[container](typed, None))
    assert_array_equal(fitted.predict(X), trees().fit(X, plain.to_numpy()).predict(X))
    with pytest.raises(ValueError, match="y contains NaN"):
        trees().fit(X, CONTAINERS[container](frames(kind)[0], None))


ONLY_IN_ONE_LIBRARY = {
    "Int128": ("int", lambda c: pl.Series(c).cast(pl.Int128)),
    "Enum": ("text", lambda c: pl.Series(c).cast(pl.Enum(TEXT[::-1]))),
    "string view": ("text", lambda c: pa.array(c).cast(pa.string_view())),
    "float16": ("int", lambda c: pa.array(c).cast(pa.float32()).cast(pa.float16())),
    "runs": ("int", lambda c: pa.compute.run_end_encode(pa.array(c))),
    "null entry": ("text", lambda c: pa.array(c).dictionary_encode("encode")),
    "values": ("int", lambda c: c.values),
    "sparse": ("float", lambda c: pd.arrays.SparseArray(c)),
    "masked": ("extreme times", lambda c: np.ma.masked_array(c.bfill(), c.isna())),
}


@pytest.mark.parametrize(("kind", "convert"), ONLY_IN_ONE_LIBRARY.values(), ids=ONLY_IN_ONE_LIBRARY)
def test_types_of_one_library(kind, convert):
    typed, plain = frames(kind)
    column = convert(typed.c)
    if isinstance(column, np.ndarray):
        X = column[:, None]
    else:
        library = type(column).__module__.partition(".")[0]
        X = {"polars": pl.DataFrame, "pyarrow": pa.table, "pandas": pd.DataFrame}[library](
            {"c": column}
        )
    model = kernel().fit((typed if kind in TIMES else plain)[["c"]], Y)
    assert_array_equal(model.predict(X), model.predict(plain))
    with pytest.raises(ValueError, match="y contains NaN"):
        trees(condex.BoostingClassifier).fit(plain, column)
    codes = read_groups(convert(frames(kind, gaps=False)[0].c), ROWS)
    assert_array_equal(codes, CODES)


def test_huge_identifiers_are_told_apart_or_refused():
    ids = [2**60 + int(code) for code in CODES]
    for groups in ids, pd.array(ids), pa.array(ids), pl.Series(ids, dtype=pl.Int128):
        assert_array_equal(read_groups(groups, ROWS), CODES)
    for X, groups in [
        (condex.Batches([pd.DataFrame({"x": NOISE, "id": ids})]), "id"),
        (NOISE[:, None], pa.array(map(Decimal, ids))),
    ]:
        with pytest.raises(ValueError, match=r"groups has labels of 2\*\*53"):
            trees().fit(X, Y, groups=groups)


@pytest.mark.parametrize("sizes", [(100, 100), (3, 200)])
def test_files_with_their_own_categories(sizes, tmp_path):
    parts = [
        pd.DataFrame({"c": pd.Categorical([f"{k}-{n}" for n in range(size)] * 2)})
        for k, size in enumerate(sizes)
    ]
    for k, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{k}.parquet")
    whole = pd.concat(parts)
    y = np.arange(len(whole)) % 50
    forms = [ds.dataset(tmp_path), pl.read_parquet(tmp_path)]
    forms += [pq.read_table(tmp_path)] if sizes[0] == sizes[1] else []
    for X in forms:
        assert kernel().fit(X, y).model_.to_bytes() == kernel().fit(whole, y).model_.to_bytes()
    filtered = ds.dataset(tmp_path).filter(ds.field("c") != "1-0")
    assert len(kernel().fit(whole, y).predict(filtered)) == len(whole) - 2


@pytest.mark.parametrize("kind", ["period", "interval"])
def test_a_file_in_a_process_where_pandas_has_not_registered_its_types(kind, tmp_path):
    (typed, plain), model = frames(kind), expected_model(kind)
    typed.to_parquet(tmp_path / "X.parquet")
    model.save(tmp_path / "model.cdx")
    child = (
        "import condex, numpy, pyarrow.parquet as pq\n"
        "numpy.save('found', condex.load('model.cdx').predict(pq.read_table('X.parquet')))"
    )
    subprocess.run([sys.executable, "-c", child], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "found.npy"), model.predict(plain))


def test_nested_columns_are_refused_by_name():
    for values in [[1, 2], [3, 4]], [{"a": 1, "b": 2}, {"a": 3, "b": 4}]:
        for make in pd.DataFrame, pl.DataFrame, pa.table:
            with pytest.raises(TypeError, match="column 'c' holds"):
                trees().fit(make({"c": values}), [0, 1])


@every_estimator
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1]], ids=str)
def test_integer_labels_are_aligned(fit, order):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)))
    fitted = fit(frame[order], frame[0].to_numpy())
    expected = answers(fitted, frame[order].to_numpy())
    for other in frame, frame[[1, 2, 0]], as_arrow(frame), frame.to_dict("records"):
        assert_array_equal(answers(fitted, other), expected)
        assert_array_equal(answers(reloaded(fitted), other), expected)
    assert not hasattr(fitted, "feature_names_in_")
    with pytest.raises(ValueError, match=r"lacks 1 column.*'0'"):
        answers(fitted, frame.rename(columns={0: 3}))
    text = frame[order].rename(columns=str)
    assert fit(text, frame[0].to_numpy()).feature_names_in_.tolist() == list(text)


def test_labels_that_are_only_positions_meet_other_names_by_position():
    plain = frames("float")[1]
    unnamed = pd.DataFrame(plain.to_numpy())
    expected = kernel().fit(plain, Y).predict(plain)
    assert_array_equal(kernel().fit(plain, Y).predict(unnamed), expected)
    model = kernel().fit(unnamed, Y).model_
    assert model.feature_names is None
    assert_array_equal(model.predict(plain), expected)
    assert_allclose(model.predict_one(unnamed.iloc[0][[1, 0]]), expected[0])
    with pytest.raises(ValueError, match="lacks 2 column"):
        model.predict(plain.to_dict("records"))
    with pytest.raises(ValueError, match="X has 3 features"):
        model.predict(pd.DataFrame(np.zeros((1, 3))))
