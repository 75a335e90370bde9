"""A fit on a cluster gives what a local fit gives."""

import itertools
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.callback import ScoringMonitor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit

import condex
import condex.dask


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=3, threads_per_worker=1, dashboard_address="127.0.0.1:0") as started:
        yield started


@pytest.fixture
def spread(client):
    """Cuts values into partitions of the given sizes, which go round the workers."""

    def spread(values, sizes):
        ends = np.cumsum([0, *sizes])
        assert ends[-1] == len(values)
        parts = [getattr(values, "iloc", values)[a:b] for a, b in itertools.pairwise(ends)]
        workers = itertools.cycle(sorted(client.nthreads()))
        futures = [client.scatter([part], workers=[next(workers)], hash=False)[0] for part in parts]
        if hasattr(values, "iloc"):
            return dd.from_delayed(futures, meta=values.iloc[:0], verify_meta=False)
        pairs = zip(futures, parts, strict=True)
        return da.concatenate([da.from_delayed(f, part.shape, part.dtype) for f, part in pairs])

    return spread


def workers_in_last_fit(client):
    return client.get_events("condex")[-1][1]["workers"]


def assert_alike(fitted, local, X):
    """Learning a metric amplifies rounding, to a small part of the tables' noise of 0.2 or 0.3."""
    method = "predict_proba" if is_classifier(local) else "predict"
    found, expected = (getattr(estimator, method)(X) for estimator in (fitted, local))
    if hasattr(local, "components_") or getattr(local, "length_scale", None) == "auto":
        assert np.sqrt(np.mean((found - expected) ** 2)) < 0.03
    else:
        assert_allclose(found, expected, atol=1e-3 if is_classifier(local) else 1e-4)


def smooth(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, 3))
    return X, np.sin(X[:, 0]) * X[:, 1] + rng.normal(0, 0.2, rows)


SHOP_SIZES = [500, 0, 700, 1, 799, 400]
TREES = {"n_estimators": 4, "max_leaf_nodes": 12}
KERNEL = {"n_landmarks": 60, "length_scale": 3.0}


@pytest.mark.parametrize(
    "estimator",
    [
        condex.BoostingRegressor(),
        condex.KernelRegressor(**KERNEL),
        condex.KernelRegressor(**KERNEL, loss="huber", landmarks="uniform"),
        condex.KernelRegressor(**KERNEL, loss="gamma", landmarks="rpcholesky"),
        condex.KernelRegressor(n_landmarks=60),
    ],
    ids=repr,
)
def test_a_regressor_on_a_mixed_frame_equals_the_local_one(client, spread, shop, estimator):
    X, y = shop[0], shop[1] + 5
    weights = np.random.default_rng(1).integers(0, 3, len(y))
    local = clone(estimator).fit(X, y, weights)
    fitted = condex.dask.fit(
        clone(estimator), spread(X, SHOP_SIZES), spread(y, SHOP_SIZES), sample_weight=weights
    )
    assert workers_in_last_fit(client) == 3
    assert_alike(fitted, local, X)
    assert_array_equal(fitted.feature_names_in_, X.columns)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    ("estimator", "validates"),
    [
        (condex.BoostingRegressor(**TREES, early_stopping=True, monotonic_cst={"price": 1}), False),
        (condex.BoostingRegressor(**TREES, loss="quantile", quantile=0.8), False),
        (condex.BoostingRegressor(**TREES, loss="huber"), False),
        (condex.BoostingRegressor(**TREES, loss="poisson"), True),
        (condex.BoostingClassifier(**TREES, class_weight="balanced"), True),
        (condex.BoostingClassifier(**TREES, multi_strategy="multi_output_tree"), False),
    ],
    ids=["monotone", "quantile", "huber", "poisson", "classes", "shared"],
)
def test_trees_on_too_many_rows_to_gather_equal_the_local_ones(
    client, spread, shop, estimator, validates
):
    rng, rows = np.random.default_rng(0), np.arange(2400).repeat(70)
    X = shop[0].iloc[rows].astype({"store": "category"}).reset_index(drop=True)
    y = shop[1].to_numpy()[rows] + rng.normal(8, 0.5, len(rows))
    if is_classifier(estimator):
        y = np.searchsorted([9, 10], y)
    # One worker holds the validation rows, and the others none.
    more = {"X_val": X.iloc[::999], "y_val": y[::999]} if validates else {}
    sizes = [50_000, 0, 70_001, 1, 7998, 40_000]
    local = clone(estimator).fit(X, y, **more)
    fitted = condex.dask.fit(estimator, spread(X, sizes), spread(y, sizes), **more)
    assert client.get_events("condex")[-1][1]["round_trips"] > 5 * TREES["n_estimators"]
    assert_allclose(*(m.model_.decision_function(shop[0]) for m in (fitted, local)), atol=1e-9)
    for name, losses in local.history_.items():
        assert_allclose(fitted.history_[name], losses)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_a_sketched_solve_equals_the_local_one(client, spread, loss):
    X, y = smooth(24_000)
    y = np.exp(y)
    estimator = condex.KernelRegressor(loss=loss, n_landmarks=500, length_scale=1.5, penalty=1e-6)
    local = clone(estimator).fit(X, y)
    sizes = [9000, 2000, 8000, 5000]
    fitted = condex.dask.fit(estimator, spread(X, sizes), spread(y, sizes))
    assert fitted.solver_ == "sketched"
    assert_allclose(fitted.predict(X), local.predict(X), atol=2e-3 * y.std())


@pytest.mark.parametrize(
    "estimator",
    [
        condex.BoostingClassifier(class_weight="balanced", max_leaf_nodes=4, n_estimators=10),
        condex.KernelClassifier(length_scale=2.0),
        condex.Classifier(max_trees=60),
    ],
    ids=repr,
)
def test_tiny_and_empty_partitions_sorted_by_label_give_the_local_fit(spread, estimator):
    X, y = smooth(100)
    order = np.argsort(y)
    X, labels = X[order], np.repeat(["a", "b", "c"], [1 + 30, 20, 49]).astype(object)
    sizes = [0, 1, 50, 49]
    local = clone(estimator).fit(X, labels)
    fitted = condex.dask.fit(estimator, spread(X, sizes), spread(labels, sizes))
    assert fitted.classes_.tolist() == ["a", "b", "c"]
    assert_alike(fitted, local, X)


@pytest.mark.parametrize("held_out", ["random", "groups", "time", "validation"])
def test_a_blend_equals_the_local_one(spread, shop, held_out):
    X, y = (part.iloc[::4] for part in (shop[0], shop[1] + 20 * (shop[0].price > 0.3)))
    sizes = [100, 300, 200]
    estimator = condex.Regressor(n_landmarks=40)
    estimator.set_params(cv=TimeSeriesSplit(2) if held_out == "time" else None)
    more = {
        "groups": {"groups": X.store.to_numpy()},
        "validation": {"X_val": shop[0].iloc[1::8], "y_val": shop[1].iloc[1::8]},
    }.get(held_out, {})
    local = clone(estimator).fit(X, y, **more)
    fitted = condex.dask.fit(estimator, spread(X, sizes), spread(y, sizes), **more)
    assert fitted.components_.keys() == local.components_.keys()
    assert_alike(fitted, local, X)


@pytest.mark.parametrize("repeats", [False, True], ids=["shuffled", "bootstrap"])
def test_a_splitter_that_shuffles_or_repeats_rows_gives_the_local_fit(spread, repeats):
    X, y = smooth(600)
    drawn, sizes = np.random.default_rng(0).integers(600, size=600), [100, 300, 200]
    bootstrap = [(drawn, np.setdiff1d(np.arange(600), drawn))]
    estimator = condex.BoostingRegressor(**TREES, early_stopping=True)
    estimator.set_params(cv=bootstrap if repeats else ShuffleSplit(2, random_state=0))
    local = clone(estimator).fit(X, y)
    fitted = condex.dask.fit(estimator, spread(X, sizes), y)
    assert_allclose(fitted.history_["held_out_loss"], local.history_["held_out_loss"])
    assert_allclose(fitted.predict(X), local.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    ("estimator", "rows"),
    [
        (condex.Nystroem(n_components=30, landmarks="uniform"), 500),
        (condex.KernelPCA(3, n_landmarks=40, length_scale="median"), 500),
        (condex.KernelPCA(2, n_landmarks=20, kernel="poly"), 500),
        (condex.KernelPCA(2, n_landmarks=300), 20_000),
    ],
    ids=repr,
)
def test_a_transformer_equals_the_local_one(spread, estimator, rows):
    X = np.sort(smooth(rows)[0] * [1, 0.7, 0.4], axis=0)
    X[::2, 1] *= -1
    local = clone(estimator).fit(X)
    lazy = spread(X, [rows // 5, rows // 2, 3 * rows // 10])
    fitted = condex.dask.fit(estimator, lazy)
    assert_allclose(condex.dask.predict(fitted, lazy).compute(), local.transform(X), atol=1e-6)
    assert_array_equal(fitted.landmark_indices_, local.landmark_indices_)
    if hasattr(local, "eigenvalues_"):
        assert_allclose(fitted.explained_variance_ratio_, local.explained_variance_ratio_)


def test_columns_may_be_named_and_keep_their_type(spread, shop):
    X, y = shop
    labels, exposure = (y > 1).astype(int) * 7, np.linspace(-1, 1, len(y))
    table = spread(X.assign(label=labels, exposure=exposure), SHOP_SIZES)
    fitted = condex.dask.fit(condex.BoostingClassifier(**TREES), table, "label", offset="exposure")
    local = condex.BoostingClassifier(**TREES).fit(X, labels, offset=exposure)
    lazy = condex.dask.predict(fitted, table, method="predict_proba", offset=table.exposure)
    assert list(lazy.columns) == [0, 7]
    assert fitted.classes_.dtype.kind == "i"
    expected = local.predict_proba(X, offset=exposure)
    assert_allclose(lazy.compute(), expected, atol=1e-9)
    table = dd.from_pandas(X.assign(exposure=exposure), npartitions=4)
    for offset in ("exposure", dd.from_pandas(pd.Series(exposure, X.index), npartitions=3)):
        lazy = condex.dask.predict(fitted, table, method="predict_proba", offset=offset)
        assert_allclose(lazy.compute(), expected, atol=1e-9)


def test_a_filtered_parquet_frame_with_unknown_categories_gives_the_local_fit(
    client, tmp_path, shop
):
    shop[0].assign(y=shop[1]).dropna(subset="region").to_parquet(tmp_path, partition_cols="region")
    table = dd.read_parquet(tmp_path).astype({"store": "category"})
    table = table[table.region != "south"]
    rows = table.compute()
    local = condex.BoostingRegressor(**TREES).fit(rows.drop(columns="y"), rows.y)
    fitted = condex.dask.fit(condex.BoostingRegressor(**TREES), table, "y")
    assert_allclose(condex.dask.predict(fitted, table).compute(), local.predict(rows), atol=1e-9)


def test_a_custom_loss_may_be_flat_on_one_workers_rows(spread):
    X, y = smooth(300)
    X, y = X[np.argsort(y)], np.sort(y)
    weights = np.repeat([1, 0, 1], 100)
    estimator = condex.BoostingRegressor(lambda y, f: (f - y, 1.0 * (y > 0)), **TREES)
    local = clone(estimator).fit(X, y, weights)
    fitted = condex.dask.fit(estimator, spread(X, [100] * 3), y, sample_weight=weights)
    assert_allclose(fitted.predict(X), local.predict(X), atol=1e-9)


def test_x_and_y_in_different_partitions_are_aligned(client, spread, shop):
    X, y = shop
    local = condex.BoostingRegressor(**TREES).fit(X, y)
    for other in (spread(y, [1, 1999, 0, 400]), da.from_array(y.to_numpy(), 333), y.tolist()):
        fitted = condex.dask.fit(condex.BoostingRegressor(**TREES), spread(X, SHOP_SIZES), other)
        assert_allclose(fitted.predict(X), local.predict(X), atol=1e-9)


def merged_on_disk():
    rng, keys = np.random.default_rng(0), np.arange(2000)
    left = pd.DataFrame({"key": keys, "x": rng.normal(size=2000)})
    right = pd.DataFrame({"key": keys, "y": left.x, "w": 1.0 * (left.x < 1)}).sample(frac=1)
    return dd.from_pandas(left, 8).merge(dd.from_pandas(right, 8), shuffle_method="disk")


def test_x_and_y_from_one_unrepeatable_step_are_computed_together():
    def noise(block):
        return block + np.random.default_rng().normal(size=(len(block), 1))

    # A shuffle on disk needs all its tasks in one process.
    with Client(
        n_workers=1, threads_per_worker=4, processes=False, dashboard_address="127.0.0.1:0"
    ):
        merged, array = merged_on_disk(), da.zeros((2000, 2), chunks=(500, 2)).map_blocks(noise)
        values = merged[["x", "y"]].values
        for X, y, weights in [
            (merged[["x"]], merged["y"], None),
            (merged[["x"]] + 0, merged.y.where(merged.w > 0, 99), merged.w),
            (array[:, :1], array[:, 1], None),
            (values[:, :1], values[:, 1], None),
        ]:
            fitted = condex.dask.fit(condex.BoostingRegressor(), X, y, sample_weight=weights)
            assert_allclose(fitted.predict([[-1], [0.5]]), [-1, 0.5], atol=0.05)
        for X in merged[["x"]], merged[["x"]].values:
            with pytest.raises(ValueError, match="X and y come from 2 shuffles on disk"):
                condex.dask.fit(condex.BoostingRegressor(), X, merged.y.values)


def test_an_array_cut_along_both_axes_and_several_outputs(client):
    X, y = smooth(600)
    Y = np.column_stack([y, 100 * X[:, 2]])
    estimator = condex.KernelRegressor(**KERNEL, random_state=None, landmarks=X[:50], penalty=1e-4)
    lazy = da.from_array(X, (170, 2))
    fitted = condex.dask.fit(clone(estimator), lazy, da.from_array(Y, (250, 1)))
    assert fitted.random_state is None
    predictions = condex.dask.predict(fitted, lazy)
    assert predictions.shape == Y.shape
    assert_allclose(predictions.compute(), estimator.fit(X, Y).predict(X), atol=1e-6)


def test_predictions_are_lazy_and_keep_the_index(client, shop):
    X, y = shop
    fitted = condex.BoostingRegressor(**TREES).fit(X, y)
    lazy = condex.dask.predict(fitted, dd.from_pandas(X[X.columns[::-1]], npartitions=5))
    pd.testing.assert_series_equal(lazy.compute(), pd.Series(fitted.predict(X), X.index))
    failing = dd.from_delayed([dask.delayed(divmod)(1, 0)], meta=X.iloc[:0])
    unread = condex.dask.predict(fitted.model_, failing)
    with pytest.raises(ZeroDivisionError):
        unread.compute()
    with pytest.raises(ValueError, match=r"lacks 1 column.*price"):
        condex.dask.predict(fitted, failing.drop(columns="price"))


def test_a_round_trip_serves_several_leaves(client, spread):
    X, y = smooth(3 * 50_000)
    trips = []
    for rounds in (1, 6):
        estimator = condex.BoostingRegressor(
            n_estimators=rounds, max_leaf_nodes=63, learning_rate=0.1
        )
        condex.dask.fit(estimator, spread(X, [50_000] * 3), y)
        trips.append(client.get_events("condex")[-1][1]["round_trips"])
    assert 6 < (trips[1] - trips[0]) / 5 < 63 / 2


def test_a_warning_reaches_the_caller(spread):
    X, y = smooth(300)
    estimator = condex.KernelClassifier(**KERNEL, max_iter=1, penalty=1e-9)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        condex.dask.fit(estimator, spread(X, [100] * 3), y > 0)


@pytest.mark.parametrize("table", ["copies", "summed", "scored"])
def test_copies_counts_and_scores_give_the_local_fit(spread, table):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=600)})
    y, weights = pd.Series(rng.random(600) < 0.5 + 0.3 * np.tanh(X.x)), np.ones(600)
    if table == "copies":
        X, y = (part.iloc[np.arange(600) % 200].reset_index(drop=True) for part in (X, y))
    if table == "summed":
        X["x"], y[:], weights = np.arange(600) % 300, np.arange(600) < 300, rng.integers(1, 30, 600)
    scoring = "roc_auc" if table == "scored" else None
    local = condex.BoostingClassifier(scoring=scoring, max_leaf_nodes=3).fit(X, y, weights)
    remote = condex.dask.fit(clone(local), spread(X, [100, 350, 150]), y, sample_weight=weights)
    np.testing.assert_allclose(remote.predict_proba(X), local.predict_proba(X), atol=1e-9)


def test_callbacks_are_refused(spread, shop):
    estimator = condex.BoostingRegressor().set_callbacks(ScoringMonitor(scoring_train="r2"))
    with pytest.raises(ValueError, match="callbacks cannot"):
        condex.dask.fit(estimator, spread(shop[0], SHOP_SIZES), shop[1])


def test_bad_input_is_refused_and_leaves_the_estimator_and_cluster_usable(spread, shop):
    X, y = shop
    lazy, estimator = spread(X, SHOP_SIZES), condex.BoostingRegressor(**TREES)
    with pytest.raises(ValueError, match="X has 2400 rows, and y has 2399"):
        condex.dask.fit(estimator, lazy, spread(y.iloc[1:], [2399]))
    with pytest.raises(ValueError, match="differ in their index"):
        condex.dask.fit(estimator, lazy, spread(y.iloc[::-1], SHOP_SIZES))
    with pytest.raises(ValueError, match="NaN"):
        condex.dask.fit(estimator, lazy, np.r_[y[:-1], np.nan])
    mixed = X.assign(store=np.array([*X.store[:2000], *range(400)], dtype=object))
    with dask.config.set({"dataframe.convert-string": False}):
        mixed = spread(mixed, SHOP_SIZES)
    with pytest.raises(ValueError, match="'store' holds text in some partitions and numbers"):
        condex.dask.fit(estimator, mixed, y)
    with pytest.raises(TypeError, match="not KernelCCA"):
        condex.dask.fit(condex.KernelCCA(), lazy, y)
    with pytest.raises(TypeError, match="sample_weight must be a Dask collection with rows"):
        condex.dask.fit(estimator, lazy, y, sample_weight=lazy.price.max())
    with pytest.raises(TypeError, match="takes a condex estimator or Model, not str"):
        condex.dask.predict("model.cdx", lazy)
    with pytest.raises(TypeError, match="must be a Dask frame"):
        condex.dask.fit(estimator, X, y)
    with pytest.raises(TypeError, match=r"use condex\.dask\.fit"):
        estimator.fit(lazy, y)
    assert not hasattr(estimator, "model_")
    assert condex.dask.fit(estimator, lazy, y).score(X, y) > 0.3


def test_time_orders_the_rows_across_workers(client, spread, shop):
    X, y = shop
    estimator = condex.BoostingRegressor(time="day", n_estimators=6, early_stopping=True)
    fitted = condex.dask.fit(clone(estimator), spread(X, SHOP_SIZES), spread(y, SHOP_SIZES))
    assert workers_in_last_fit(client) == 3
    assert_alike(fitted, estimator.fit(X[::-1], y[::-1]), X)


@pytest.mark.parametrize("censored", [False, True])
def test_a_distribution(client, spread, censored):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((900, 2)), columns=["a", "b"])
    y = np.exp(X.a + (0.2 + X.b) * rng.normal(size=900))
    extra = {"event": y < 4} if censored else {}
    y = np.minimum(y, 4) if censored else y * (rng.random(900) < 0.6)
    extra = extra or {"X_val": X[:200], "y_val": y[:200]}  # Two of the workers hold none of it.
    model = condex.ConditionalDistribution(condex.BoostingRegressor(n_estimators=10))
    fitted = condex.dask.fit(clone(model), spread(X, [400, 200, 300]), y, **extra)
    assert workers_in_last_fit(client) == 3
    assert_allclose(fitted.interval(X), model.fit(X, y, **extra).interval(X), rtol=0.02)


def test_a_panel_gets_the_same_trends_and_exposures(client, spread):
    rng, months = np.random.default_rng(0), np.arange(120) % 40
    dates = (600 + months).astype("M8[M]").astype("M8[s]")
    X = pd.DataFrame({"shop": np.repeat(list("abc"), 40), "date": dates, "days": 20 + months % 7})
    y = X.days * np.repeat([1, 30, 900], 40) * (months + 5 * (months % 12 == 11) + rng.random(120))
    estimator, sizes = condex.Regressor(time="date", exposure="days", cv=2), [50, 0, 45, 25]
    fitted = condex.dask.fit(clone(estimator), spread(X, sizes), spread(y, sizes))
    later = X.assign(date=X.date + pd.Timedelta(days=365))
    assert_allclose(fitted.predict(later), estimator.fit(X, y).predict(later), rtol=1e-4)
