"""Converted models against the libraries that fitted them."""

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor

import condex
from condex import _core
from condex._convert.forest import Node


def table(rng, rows=1500):
    """Numbers with and without gaps, and categories of text and numbers in no sorted order."""

    def category(labels, **more):
        labels = rng.permutation(labels)
        codes = rng.integers(-1, len(labels), rows)
        return pd.Categorical.from_codes(codes, labels, **more), rng.normal(size=len(labels))[codes]

    town, by_town = category(["Oslo", "Ørsta", "bern", "Zug", "Ås"])
    code, by_code = category(np.arange(40) * 7 - 50)
    shop, by_shop = category([f"s{k}" for k in range(rng.choice([255, 256, 400]))])
    x = rng.normal(size=(3, rows))
    signal = np.sin(2 * x[0]) + x[1] * (by_town > 0) + by_code + by_shop + (x[2] > 0.5)
    gaps = np.where(x[2] > 1, np.nan, x[2])
    X = pd.DataFrame(
        {"town": town, "a": x[0], "shop": shop, "b": x[1].round(1), "gaps": gaps, "code": code}
    )
    return X, signal / 2 + rng.normal(0, 0.3, rows)


def with_gaps(X, rng):
    return X.mask(rng.random(X.shape) < 0.1)


def classifies(kind):
    return isinstance(kind, int) or kind == "labels"


def target(kind, signal, rng):
    if isinstance(kind, int):
        return np.digitize(signal, np.quantile(signal, np.arange(1, kind) / kind))
    return {
        "real": signal,
        "positive": np.exp(signal),
        "count": rng.poisson(np.exp(signal)),
        "share": 1 / (1 + np.exp(-signal)),
        "labels": np.c_[signal > 0, signal**2 > 1].astype(int),
        "two outputs": np.c_[signal, signal**2],
    }[kind]


def light(kind, rng, **settings):
    make = lightgbm.LGBMClassifier if classifies(kind) else lightgbm.LGBMRegressor
    sizes = {"n_estimators": 8, "num_leaves": int(rng.choice([4, 31, 90])), "min_child_samples": 3}
    levels = {"min_data_per_group": 2, "cat_smooth": 1, "min_data_in_bin": 1}
    # LightGBM would pick a layout by timing both, and its row-wise one fails with subsample=0.5.
    fixed = {"force_col_wise": True, "learning_rate": 0.3, "n_jobs": 1, "verbose": -1}
    return make(**sizes | levels | settings | fixed)


def extreme(kind, rng, **settings):
    make = xgboost.XGBClassifier if classifies(kind) else xgboost.XGBRegressor
    sizes = {"n_estimators": 8, "max_depth": int(rng.choice([2, 5, 8]))}
    return make(**sizes | settings, enable_categorical=True, n_jobs=1)


CASES = [
    *((light, "real", {"objective": name}) for name in ["l2", "l1", "huber", "fair", "quantile"]),
    *((light, "positive", {"objective": name}) for name in ["gamma", "tweedie", "mape"]),
    (light, "count", {"objective": "poisson"}),
    (light, "share", {"objective": "cross_entropy"}),
    (light, "real", {"boosting_type": "dart"}),
    (light, "real", {"use_missing": False}),
    (light, "real", {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}),
    (light, 3, {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}),
    (light, "real", {"min_child_samples": 5000}),
    (light, 2, {}),
    (light, 2, {"sigmoid": 0.6}),
    (light, 2, {"objective": "multiclass", "num_class": 2}),
    (light, 4, {}),
    *(
        (extreme, "positive", {"objective": f"reg:{name}"})
        for name in ["squarederror", "absoluteerror", "squaredlogerror", "gamma", "tweedie"]
    ),
    (extreme, "real", {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}),
    (extreme, "count", {"objective": "count:poisson"}),
    (extreme, "positive", {"objective": "survival:cox"}),
    (extreme, "share", {"objective": "reg:logistic"}),
    (extreme, "real", {"rate_drop": 0.5}),
    (extreme, "real", {"num_parallel_tree": 3, "subsample": 0.5}),
    (extreme, "real", {"grow_policy": "lossguide", "max_leaves": 20, "max_cat_to_onehot": 9}),
    (extreme, "two outputs", {}),
    (extreme, "two outputs", {"multi_strategy": "multi_output_tree"}),
    (extreme, 11, {"multi_strategy": "multi_output_tree"}),
    (extreme, 2, {}),
    (extreme, 4, {}),
    (extreme, "labels", {}),
]
# XGBoost adds in float32.
TOLERANCES = {light: {"rtol": 1e-12, "atol": 1e-12}, extreme: {"rtol": 1e-5, "atol": 1e-5}}


@pytest.mark.parametrize("seed", range(len(CASES)))
def test_random_models_give_their_own_librarys_answers(seed):
    make, kind, settings = CASES[seed]
    rng = np.random.default_rng(seed)
    X, signal = table(rng)
    peer = make(kind, rng, **settings).fit(X[:1000], target(kind, signal, rng)[:1000])
    model, X = condex.convert(peer), with_gaps(X, rng)
    method = "predict_proba" if classifies(kind) else "predict"
    expected, close = getattr(peer, method)(X), TOLERANCES[make]
    assert_allclose(getattr(model, method)(X), expected, **close)
    assert_allclose(model.predict(X), peer.predict(X), **close)
    one_by_one = [getattr(model, f"{method}_one")(row) for row in X[:20].to_dict("records")]
    assert_allclose(one_by_one, expected[:20], **close)


@pytest.mark.parametrize("make", [light, extreme])
def test_explanations_are_the_librarys_own_and_the_model_exports(make):
    rng = np.random.default_rng(0)
    X, y = table(rng)
    peer = make("real", rng).fit(X, y)
    model = condex.convert(peer)
    if make is light:
        expected = peer.predict(X[:50], pred_contrib=True)
    else:
        rows = xgboost.DMatrix(X[:50], enable_categorical=True)
        expected = peer.get_booster().predict(rows, pred_contribs=True)
    assert_allclose(model.explain(X[:50]), expected, **TOLERANCES[make])

    numbers = X[["a", "b", "gaps"]].to_numpy()
    peer = make("real", rng).fit(numbers, y)
    session = onnxruntime.InferenceSession(condex.convert(peer).to_onnx().SerializeToString())
    exported = session.run(["prediction"], {"X": numbers})[0]
    assert_allclose(exported.ravel(), peer.predict(numbers), **TOLERANCES[make])


@pytest.mark.parametrize("make", [light, extreme])
@pytest.mark.parametrize(("width", "density"), [(4, 0.5), (300, 0.05)])
def test_what_a_sparse_matrix_leaves_out_means_what_it_does_to_the_library(make, width, density):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random(600, width, density, "csr", rng=rng, data_rvs=rng.standard_normal)
    X.data[::7] = 0
    y = X[:, :3].toarray() @ [1, 2, 3] + 4 * (X[:, 0].toarray()[:, 0] == 0)
    peer = make("real", rng).fit(X, y)
    model = condex.Model.from_bytes(condex.convert(peer).to_bytes())
    # Few rows and many take different engines.
    for rows in X[:3], X, X.tocsc(), X.toarray():
        assert_allclose(model.predict(rows), peer.predict(rows), **TOLERANCES[make])
    assert_allclose(model.explain(X[:9]).sum(axis=1), peer.predict(X[:9]), **TOLERANCES[make])


def test_a_category_that_a_sparse_matrix_leaves_out_is_no_unseen_label():
    X = pd.DataFrame({"code": pd.Categorical([1, 2, 3, None] * 20)})
    peer = extreme("real", np.random.default_rng(0)).fit(X, [1, 2, 3, 9] * 20)
    model = condex.Model.from_bytes(condex.convert(peer).to_bytes(), strict=True)
    rows = scipy.sparse.csr_matrix(np.array([[1.0], [2], [3], [0]]))
    assert_allclose(model.predict(rows), peer.predict(X[:4]), **TOLERANCES[extreme])


def test_numbers_beside_a_float32_threshold_go_the_same_way():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(size=300), 0, 1, -1, 0.1]
    peer = xgboost.XGBRegressor(n_estimators=5, max_depth=9, n_jobs=1).fit(
        x[:, None], np.sin(9 * x)
    )
    singles = x.astype(np.float32)
    middles = (np.nextafter(singles, -np.inf) + singles.astype(float)) / 2
    near = np.r_[x, singles, middles, np.nextafter(middles, -9), np.nextafter(middles, 9)][:, None]
    assert_allclose(condex.convert(peer).predict(near), peer.predict(near), atol=1e-6)


@pytest.mark.parametrize("levels", [6, 600])
@pytest.mark.parametrize("make", [light, extreme])
def test_categories_given_as_bare_codes(make, levels):
    rng = np.random.default_rng(levels)
    X = np.c_[rng.integers(levels, size=3000), rng.normal(size=3000)]
    y = rng.normal(size=levels)[X[:, 0].astype(int)] * (1 + (X[:, 1] > 0))
    if make is light:
        peer = make("real", rng).fit(X, y, categorical_feature=[0])
    else:
        peer = make("real", rng, feature_types=["c", "q"]).fit(X, y)
    X[:100, 0], X[100:200, 0] = np.nan, levels + 3
    assert_allclose(condex.convert(peer).predict(X), peer.predict(X), **TOLERANCES[make])


def test_splits_of_a_large_category_share_their_tables():
    rng = np.random.default_rng(0)
    codes = rng.integers(1000, size=5000)
    peer = light("real", rng, num_leaves=31)
    peer.fit(codes[:, None], rng.normal(size=1000)[codes], categorical_feature=[0])
    [forest] = condex.convert(peer)._core.describe_terms()
    assert len(forest["tables"]) <= len(forest["trees"])


def test_boosters_text_classes_and_early_stopping():
    rng = np.random.default_rng(1)
    X, signal = table(rng)
    y = (signal + rng.normal(0, 2, len(X)) > 0).astype(int)
    words = np.array(["no", "yes"])[y]
    peer = light(2, rng).fit(X, words)
    assert_array_equal(condex.convert(peer).predict(X), peer.predict(X))
    peer = light(2, rng, n_estimators=30, early_stopping_round=3)
    peer.fit(X[:1000], y[:1000], eval_X=X[1000:], eval_y=y[1000:])
    assert_allclose(condex.convert(peer.booster_).predict_proba(X)[:, 1], peer.booster_.predict(X))

    peer = extreme(2, rng, n_estimators=30, early_stopping_rounds=3)
    peer.fit(X[:1000], y[:1000], eval_set=[(X[1000:], y[1000:])], verbose=False)
    booster = peer.get_booster()
    assert peer.best_iteration + 1 < booster.num_boosted_rounds()
    assert_allclose(condex.convert(peer).predict_proba(X), peer.predict_proba(X), atol=1e-6)
    expected = booster.inplace_predict(X)
    assert_allclose(condex.convert(booster).predict_proba(X)[:, 1], expected, atol=1e-6)


def test_rows_supply_what_lightgbm_does_not_record():
    rng = np.random.default_rng(2)
    grade = pd.Categorical(rng.choice(["low", "mid", "top"], 300), ["top", "mid", "low"], True)
    X = pd.DataFrame({"the size": rng.normal(size=300), "grade": grade})
    y = X["the size"] + grade.codes**2
    peer = light("real", rng).fit(X, y)
    assert_allclose(condex.convert(peer, X[:1]).predict(X), peer.predict(X))
    renamed = X.rename(columns={"the size": "the_size"})
    assert_allclose(condex.convert(peer).predict(renamed), peer.predict(X))

    X["flag"] = rng.integers(2, size=300)
    peer = light("real", rng).fit(X, y)
    with pytest.raises(ValueError, match=r"convert\(model, X\)"):
        condex.convert(peer)
    with pytest.raises(ValueError, match="in their order"):
        condex.convert(peer, X[["flag", "grade", "the size"]])
    assert_allclose(condex.convert(peer, X).predict(X), peer.predict(X))


@pytest.mark.parametrize(
    ("make", "kind", "settings"),
    [
        (light, "real", {"linear_tree": True}),
        (light, "real", {"zero_as_missing": True}),
        (light, "real", {"reg_sqrt": True}),
        (light, 3, {"objective": "multiclassova"}),
        (light, "share", {"objective": "cross_entropy_lambda"}),
        (extreme, "real", {"missing": -999}),
        (extreme, "real", {"booster": "gblinear", "max_depth": None}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*gblinear")
def test_what_a_model_cannot_express_is_refused_by_name(make, kind, settings):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 2)).round(1)
    peer = make(kind, rng, **settings).fit(X, target(kind, X[:, 0], rng))
    name, value = next(iter(settings.items()))
    with pytest.raises(NotImplementedError, match=f"{name}={value!r}"):
        condex.convert(peer)


def test_other_objects_are_refused():
    for other in (HistGradientBoostingRegressor(), "model.txt", lightgbm.Dataset([[1.0]])):
        with pytest.raises(TypeError, match="takes a fitted"):
            condex.convert(other)
    for unfitted in (lightgbm.LGBMRegressor(), xgboost.XGBRegressor()):
        with pytest.raises(ValueError, match="fit"):
            condex.convert(unfitted)


@pytest.mark.parametrize(
    ("root", "message"),
    [
        (Node(2, feature=0, left=2), "do not form a tree"),
        (Node(2, feature=1, left=1), "unknown feature"),
        (Node(0, feature=0, left=1), "cover"),
    ],
)
def test_a_built_forest_is_checked_like_a_file(root, message):
    trees = [(0, [root, Node(1), Node(1, left=1)], np.zeros((2, 1)))]
    with pytest.raises(condex.ModelFileError, match=message):
        _core.forest_model([], [None], _core.Link.identity, None, [0.0], [], trees)
