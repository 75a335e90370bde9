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
    boost, smooth = condex.BoostingRegressor, condex.KernelRegressor
    fitted = {
        "forest": boost(**trees).fit(X, y),
        "forest_many_levels": boost(**trees).fit(wide, by_shop),
        "forest_counts": boost("poisson", **trees).fit(X, np.exp(y).round(), offset=OFFSET),
        "forest_binary": condex.BoostingClassifier(**trees).fit(X, y > 1),
        "forest_classes": condex.BoostingClassifier(**trees).fit(X, grades),
        "kernel_matern12": smooth(kernel="matern12", **kernel).fit(X, y[:, None]),
        "kernel_matern32_outputs": smooth(**kernel).fit(X, np.c_[y, y**2]),
        "kernel_matern52_float32": smooth(
            kernel="matern52", precision="float32", penalty=1e-3, **kernel
        ).fit(X, y),
        "kernel_rbf_many_levels": smooth(kernel="rbf", **kernel).fit(wide, by_shop),
        "kernel_classes": condex.KernelClassifier(**kernel).fit(X, grades),
        "kernel_hinge": condex.KernelClassifier(loss="squared_hinge", **kernel).fit(X, 7 * (y > 1)),
        "distribution": condex.ConditionalDistribution(boost(**trees)).fit(X[:40], y[:40]),
        "nystroem": condex.Nystroem("laplacian", n_components=5).fit(numbers),
        "kernel_pca": condex.KernelPCA(kernel="polynomial", n_landmarks=5).fit(numbers),
        "kernel_cca": condex.KernelCCA(n_landmarks=5).fit(numbers, y),
    }
    found = {name: estimator.model_ for name, estimator in fitted.items()}
    found["forest_threshold_binary"] = condex.Model(
        found["forest_binary"]._core.with_threshold(0.7)
    )
    # Combined directly, since a fit may well leave one of the terms out.
    cores = [found[name]._core for name in ("forest", "kernel_matern52_float32")]
    return (
        found
        | dated(X, y)
        | {"blend": condex.Model(_core.Model.combine(cores, [0.4, 0.6], cores[0].head))}
    )


def dated(X, y):
    """Models of a date in a zone, an ordered category and an exposure, with each operation."""
    rng, operations = np.random.default_rng(2), _core.Operation
    at = pd.date_range("2022-01-01", periods=len(X), freq="101h", tz="Europe/Oslo")
    sizes = pd.Categorical(rng.choice([*"SL"], len(X)), [*"SML"], ordered=True)
    X = X.assign(at=at, size=sizes, z=rng.uniform(1, 2, len(X)))
    counts = rng.poisson(X["z"] * np.exp(y / 2 + (at.hour > 11) + (sizes == "L")))
    settings = {"loss": "poisson", "exposure": "z"}
    forest = condex.BoostingRegressor(n_estimators=5, **settings).fit(X, counts).model_
    kernel = condex.KernelRegressor(n_landmarks=8, **settings).fit(X, counts).model_
    schema = forest._core.schema.without_features().with_features(
        [
            _core.Feature(operations.month, 4, as_levels=True),
            _core.Feature(operations.levels, 5, values=[0, 2]),
            _core.Feature(operations.cross, 2, 8, range(9)),
            _core.Feature(operations.lookup, 9, values=range(10)),
            *(_core.Feature(operations(number), 0, 10) for number in range(5, 9)),
        ]
    )
    encodings = [_core.Encoding(j, _core.Method.number, [0.5], True, -3, 3) for j in range(11, 15)]
    encoder, slopes = _core.Encoder(schema, encodings), [(0, 7, 1, rng.random(13), -1, np.inf)]
    centre, coefficients = rng.random((2, encoder.features))
    linear = _core.Model.linear(
        schema, forest._core.head, [0], encoder, centre, coefficients, slopes
    )
    return {"forest_dates": forest, "kernel_dates": kernel, "linear": condex.Model(linear)}


def main():
    folder = Path(sys.argv[1])
    folder.mkdir()
    rows = draw(12, seed=1, shops=400).astype(object)
    rows["z"] = np.linspace(0, 3, len(rows)).round(3)
    hours = pd.date_range("2024-03-30", periods=len(rows), freq="509h", tz="UTC")
    rows["at"], rows["size"] = [hour.isoformat() for hour in hours], [*"SML"] * 4
    rows.loc[0, ["city", "floor", "income"]] = "Bern", 2.5, 1e12
    rows.loc[1, rows.columns != "z"] = None
    records = rows.where(rows.notna(), None).to_dict("records")
    expected = {}
    for name, model in models().items():
        model.save(folder / f"{name}.cdx")
        keywords = {"offset": OFFSET} if name == "forest_counts" else {}
        calls = {"predict": keywords, "decision_function": keywords}
        if name.endswith(("binary", "classes")):
            calls["predict_proba"] = {}
        if name == "distribution":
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
