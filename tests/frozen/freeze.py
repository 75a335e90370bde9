"""Writes a model of each kind, rows, and this release's answers, into a new folder.

    python tests/frozen/freeze.py tests/frozen/version2

Run it once for each new format version. The folders of earlier ones never change.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import condex
from condex import _core

OFFSET = 0.25


def draw(rows, seed, shops):
    rng = np.random.default_rng(seed)
    columns = {
        "x": rng.normal(size=rows).round(3),
        "income": np.exp(2 * rng.normal(size=rows)).round(3),
        "city": rng.choice(["Oslo", "Łódź", "東京"], rows),
        "floor": pd.Categorical(rng.integers(-1, 3, rows) * 10.0),
        "shop": [f"s{n}" for n in rng.integers(shops, size=rows)],
    }
    return pd.DataFrame(columns).mask(rng.random((rows, len(columns))) < 0.08)


def models():
    wide = draw(2000, seed=0, shops=270)
    signal = np.sin(wide["x"].fillna(2)) + np.log1p(wide["income"].fillna(0)) / 3
    signal += (wide["city"] == "Oslo") + (wide["floor"] == 10)
    X, y = wide.drop(columns="shop")[:200], signal.to_numpy()[:200]
    by_shop = signal + wide["shop"].str[1:].astype(float).fillna(0) % 3
    grades = np.array(["low", "middle", "high"])[np.digitize(y, [0.5, 1.5])]
    numbers = X[["x"]].assign(z=np.log1p(X["income"]))
    trees, kernel = {"n_estimators": 3, "max_leaf_nodes": 7}, {"n_landmarks": 8}
    shared = {"multi_strategy": "multi_output_tree"}
    boost, smooth = condex.BoostingRegressor, condex.KernelRegressor
    fitted = {
        "forest": boost(**trees).fit(X, y),
        "forest_many_levels": boost(**trees).fit(wide, by_shop),
        "forest_counts": boost("poisson", **trees).fit(X, np.exp(y).round(), offset=OFFSET),
        "forest_binary": condex.BoostingClassifier(**trees).fit(X, y > 1),
        "forest_classes": condex.BoostingClassifier(**trees).fit(X, grades),
        "forest_shared_classes": condex.BoostingClassifier(**trees, **shared).fit(X, grades),
        "forest_labels": condex.BoostingClassifier(**trees).fit(X, np.c_[y > 1, y > 2]),
        "kernel_matern12": smooth(kernel="matern12", **kernel).fit(X, y[:, None]),
        "kernel_matern32_outputs": smooth(**kernel).fit(X, np.c_[y, y**2]),
        "kernel_matern52_float32": smooth(
            kernel="matern52", precision="float32", penalty=1e-3, **kernel
        ).fit(X, y),
        "kernel_rbf_many_levels": smooth(kernel="rbf", **kernel).fit(wide, by_shop),
        "kernel_sentinel": smooth(**kernel).fit(X.assign(x=X["x"].fillna(-999)), y),
        "kernel_classes": condex.KernelClassifier(**kernel).fit(X, grades),
        "kernel_hinge": condex.KernelClassifier(loss="squared_hinge", **kernel).fit(X, 7 * (y > 1)),
        "nystroem": condex.Nystroem("laplacian", n_components=5).fit(numbers),
        "kernel_pca": condex.KernelPCA(kernel="polynomial", n_landmarks=5).fit(numbers),
        "kernel_cca": condex.KernelCCA(n_landmarks=5).fit(numbers, y),
    }
    found = {name: estimator.model_ for name, estimator in fitted.items()}
    found["forest_threshold_binary"] = condex.Model(
        found["forest_binary"]._core.with_threshold(0.7)
    )

    def blend(*names):
        """Combined directly, since a fit may well leave one of the terms out."""
        cores = [found[name]._core for name in names]
        return condex.Model(_core.Model.combine(cores, [0.4, 0.6], cores[0].head))

    found["blend"] = blend("forest", "kernel_matern52_float32")
    found["forest_mixed_classes"] = blend("forest_classes", "forest_shared_classes")
    return found | dated(X, y) | distributions(X, y)


def distributions(X, y):
    """Each domain and mass, a signal, an exposure, a horizon, holes, and the knots of version 1."""
    rng = np.random.default_rng(3)
    X = X[["x", "city"]].assign(z=np.linspace(1, 2, len(X)))
    noisy = y + rng.normal(size=len(y)) * np.where(X["x"] > 0, 1, 0.1)
    apart = X[["z"]].assign(x=rng.normal(size=len(X)) + rng.choice([-10, 10], len(X)))

    many = pd.DataFrame({"x": rng.random(1000), "z": rng.uniform(0, 100, 1000)})

    def fit(X, target, loss="squared_error", **settings):
        mean = condex.BoostingRegressor(loss, n_estimators=2, max_leaf_nodes=3, learning_rate=1)
        return condex.ConditionalDistribution(mean, **settings).fit(X, target).model_

    return {
        "distribution": fit(many, many["z"] + rng.normal(size=len(many)) * 9 ** many["x"].round()),
        "distribution_counts": fit(X, rng.poisson(X["z"] * np.exp(y / 2)), "poisson", exposure="z"),
        "distribution_losses": fit(X, -np.exp(noisy) * (y > 0.5)),
        "distribution_shares": fit(X, np.clip(noisy / 2, 0, 1)),
        "distribution_forecast": fit(X, noisy + X["z"], time="z"),
        "distribution_holes": fit(apart, apart["x"] + 9 * apart["z"]),
        "distribution_knots": condex.load(Path(__file__).parent / "version1" / "distribution.cdx"),
    }


def dated(X, y):
    """Models of a date in a zone, an ordered category and an exposure, with each operation."""
    rng, operations = np.random.default_rng(2), _core.Operation
    at = pd.date_range("2022-01-01", periods=len(X), freq="101h", tz="Europe/Oslo")
    sizes = pd.Categorical(rng.choice([*"SL"], len(X)), [*"SML"], ordered=True)
    X = X.assign(at=at, size=sizes, z=rng.uniform(1, 2, len(X)))
    counts = rng.poisson(X["z"] * np.exp(y / 2 + (at.hour > 11) + (sizes == "L")))
    settings = {"loss": "poisson", "exposure": "z"}
    forest = condex.BoostingRegressor(n_estimators=5, **settings).fit(X, counts).model_
    waiting = X.assign(wait=pd.to_timedelta(rng.integers(3600, size=len(X)), "s"))
    kernel = condex.KernelRegressor(n_landmarks=8, **settings).fit(waiting, counts).model_
    schema = forest._core.schema.without_features().with_features(
        [
            _core.Feature(operations.month, 4, as_levels=True),
            _core.Feature(operations.levels, 5, values=[0, 2]),
            _core.Feature(operations.cross, 2, 8, range(9)),
            _core.Feature(operations.lookup, 9, values=range(10)),
            *(_core.Feature(operations(number), 0, 10) for number in range(5, 9)),
            _core.Feature(operations.phase, 4, values=[0, 3600, 5]),
        ]
    )
    encodings = [_core.Encoding(j, _core.Method.number, [0.5], True, -3, 3) for j in range(11, 15)]
    encodings += [
        _core.Encoding(15, _core.Method.one_hot, []),
        _core.Encoding(0, _core.Method.circle, [2.0]),
    ]
    encoder, slopes = _core.Encoder(schema, encodings), [(0, 7, 1, rng.random(13), -1, np.inf)]
    centre, coefficients = rng.random((2, encoder.features))
    linear = _core.Model.linear(
        schema, forest._core.head, [0], encoder, centre, coefficients, slopes
    )
    return {"forest_dates": forest, "kernel_dates": kernel, "linear_dates": condex.Model(linear)}


def main():
    folder = Path(sys.argv[1])
    folder.mkdir()
    rows = draw(12, seed=1, shops=400).astype(object)
    rows["z"] = np.linspace(0, 3, len(rows)).round(3)
    hours = pd.date_range("2024-03-30", periods=len(rows), freq="509h", tz="UTC")
    rows["at"], rows["size"] = [hour.isoformat() for hour in hours], [*"SML"] * 4
    rows["wait"] = np.linspace(0, 5500, len(rows))
    rows.loc[0, ["city", "floor", "income"]] = "Bern", 2.5, 1e12
    rows.loc[2, "x"] = -999
    rows.loc[1, rows.columns != "z"] = None
    records = rows.where(rows.notna(), None).to_dict("records")
    expected = {}
    for name, model in models().items():
        model.save(folder / f"{name}.cdx")
        keywords = {"offset": OFFSET} if name == "forest_counts" else {}
        calls = {"predict": keywords, "decision_function": keywords}
        if name.endswith(("binary", "classes", "labels")):
            calls["predict_proba"] = {}
        if name.startswith("distribution"):
            calls |= {"quantile": {"q": [0.01, 0.5, 0.9]}, "interval": {"coverage": 0.8}}
        expected[name] = [
            {"method": call, "keywords": more, "gives": getattr(model, call)(rows, **more).tolist()}
            for call, more in calls.items()
        ]
    for name, items in (("rows", enumerate(records)), ("answers", expected.items())):
        lines = [f"{json.dumps(str(key))}: {json.dumps(value)}" for key, value in items]
        (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
