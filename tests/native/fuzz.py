"""Fuzzes the model reader under AddressSanitizer and UndefinedBehaviorSanitizer.

    python tests/native/fuzz.py [--seed 0] [--rounds 20000]

It needs condex installed, to fit the models that it mutates, and the build requirements. Each
instruction set gets its own run of mutants.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pybind11

import condex
from condex import _core

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "fuzz"


def build():
    options = {
        "CONDEX_FUZZER": "ON",
        "CMAKE_BUILD_TYPE": "Fuzz",
        "CMAKE_CXX_FLAGS_FUZZ": "-O0",
        "Python_EXECUTABLE": sys.executable,
        "pybind11_DIR": pybind11.get_cmake_dir(),
    }
    defines = [f"-D{name}={value}" for name, value in options.items()]
    subprocess.run(["cmake", "-S", ROOT, "-B", BUILD, "--log-level=WARNING", *defines], check=True)
    jobs = str(_core.threads(0))
    subprocess.run(["cmake", "--build", BUILD, "-t", "fuzz_reader", "-j", jobs], check=True)
    return BUILD / "tests" / "native" / "fuzz_reader"


def small_models():
    """Models with every kind of field, but few numbers, so that mutations often hit structure."""
    rng = np.random.default_rng(0)
    rows = 1500
    x, colour = rng.random(rows), rng.integers(3, size=rows)
    frame = pd.DataFrame({"x": np.where(x < 0.1, np.nan, x), "colour": np.array([*"rgb"])[colour]})
    frame["size"] = pd.Categorical(rng.integers(4, size=rows))
    shop = np.arange(rows) % 260
    many_levels = pd.DataFrame({"shop": pd.Categorical(shop)})
    y = x + colour
    trees = {"n_estimators": 2, "max_leaf_nodes": 5}
    kernel = {"n_landmarks": 4, "length_scale": 1.0, "penalty": 1e-3}
    fitted = [
        condex.BoostingRegressor(**trees).fit(frame, y),
        condex.KernelRegressor(n_landmarks=4).fit(frame, y),
        condex.BoostingRegressor(**trees, loss="poisson").fit(many_levels, shop, offset=x),
        condex.BoostingClassifier(**trees).fit(frame, frame["colour"]),
        condex.BoostingClassifier(**trees).fit(x[:, None], y > 1.5),
        condex.KernelClassifier(**kernel, precision="float64").fit(frame, colour),
        condex.KernelRegressor(**kernel, kernel="rbf").fit(many_levels, np.c_[shop, y]),
        condex.Nystroem(n_components=4, kernel="laplacian").fit(np.c_[x, y]),
        condex.KernelPCA(n_components=2, n_landmarks=4, kernel="polynomial").fit(np.c_[x, y]),
    ]
    fitted.append(condex.ConditionalDistribution(fitted[0]).fit(frame[:40], y[:40]))
    cores = [estimator.model_._core for estimator in fitted]
    return [*cores, _core.Model.combine(cores[:2], [0.5, 0.5], cores[0].head)]


def wide_model():
    """One row of it does not fit in the working memory on the stack."""
    X = np.random.default_rng(0).random((10, 7000))
    return condex.BoostingRegressor(n_estimators=1, min_samples_leaf=1).fit(X, X[:, 0]).model_


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=20_000)
    arguments = parser.parse_args()
    fuzzer = build()
    paths = []
    for number, model in enumerate([wide_model(), *small_models()]):
        paths.append(BUILD / f"model{number}.cdx")
        model.save(paths[-1])
    for number, name in enumerate(_core.supported_instruction_sets()):
        environment = os.environ | {
            "CONDEX_ISA": name,
            "ASAN_OPTIONS": "max_allocation_size_mb=64",
            "UBSAN_OPTIONS": "print_stacktrace=1",
        }
        seed = str(2 * arguments.seed + number)
        for rounds, models in ((0, paths[:1]), (arguments.rounds, paths[1:])):
            subprocess.run([fuzzer, seed, str(rounds), *models], check=True, env=environment)


if __name__ == "__main__":
    main()
