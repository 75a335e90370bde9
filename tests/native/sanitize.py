"""Runs the C++ core under AddressSanitizer and UndefinedBehaviorSanitizer.

    python tests/native/sanitize.py BUILD_FOLDER [--seed 0] [--rounds 10000] [TESTS]

Under each instruction set it fuzzes the model reader, and then runs tests against a sanitized copy
of the extension: test_learners.py, unless others are named. The folder is that of the installed
condex's build.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import condex
from condex import _core
from condex._fit.kernel import Kernel
from condex._fit.trees import Trees

TESTS = Path(__file__).parents[1]
FROZEN = TESTS / "frozen"

# Puts the extension named by the first argument in place of the installed one.
PYTEST_WITH_EXTENSION = """
import importlib.util, sys, pytest
spec = importlib.util.spec_from_file_location("condex._core", sys.argv[1])
sys.modules[spec.name] = extension = importlib.util.module_from_spec(spec)
spec.loader.exec_module(extension)
import condex
condex._core = extension
sys.exit(pytest.main(["-q", "--capture=sys", "-p", "no:cacheprovider", *sys.argv[2:]]))
"""


def frozen_files():
    """They have every kind of field, but few numbers, so that mutations often hit structure."""
    first = [path for path in FROZEN.glob("version1/*.cdx") if path.stat().st_size < 3000]
    # The fuzzer's small numbers are refused as dates, so `derived_models` stands for those files.
    second = [path for path in FROZEN.glob("version2/*.cdx") if not path.stem.endswith("dates")]
    return sorted(first + second)


def derived_models():
    """A date in a zone, an ordered category, an exposure, each operation, and each kind of head."""
    from derived_samples import problem_of, sample_of

    rng, rows = np.random.default_rng(0), 200
    frame = pd.DataFrame(
        {
            "at": rng.random(rows) * 1e8,
            "x": np.where(rng.random(rows) < 0.3, -999, rng.random(rows)),
            "colour": rng.choice([*"rgb"], rows),
            "size": rng.choice([*"SML"], rows),
            "years": rng.random(rows),
        }
    )
    kinds, operations = _core.ColumnKind, _core.Operation
    sample = sample_of(frame, rng.random(rows))
    columns = {
        0: _core.Column("at", kinds.date, zone=_core.Zone("Here", [2, 5], [0, 3600, -60])),
        3: _core.Column("size", kinds.ordered, _core.Labels.ordered_texts([*"SML"])),
    }
    columns[0].trusts_numbers = True  # The fuzzer's dates are small numbers.
    schema = sample.schema.with_columns(columns).with_features(
        [
            _core.Feature(operations.weekday, 0, as_levels=True),
            _core.Feature(operations.levels, 3, values=[0, 2]),
            _core.Feature(operations.cross, 2, 5, [0, 9, 17, 20]),
            _core.Feature(operations.lookup, 7, values=range(5)),
            *(_core.Feature(operations(number), 0) for number in range(5)),
            *(_core.Feature(operations(number), 1, 8) for number in range(5, 9)),
            _core.Feature(operations.phase, 0, values=[0, 2, 3]),
        ]
    )
    exposed = replace(sample, schema=schema.with_exposure(4))
    design = _core.DesignOptions()
    design.n_landmarks = 1
    learners = [Trees(2, max_leaves=5, early_stopping=False), Kernel(design, _core.NewtonOptions())]
    models = [learner.fit(exposed, problem_of(exposed)).model for learner in learners]
    encodings = [
        _core.Encoding(9, _core.Method.circle, [24]),
        _core.Encoding(6, _core.Method.one_hot, []),
    ]
    loss, classes = _core.Objective.classification("log_loss", 2), _core.Labels.of_texts([*"ny"])
    head, encoder = _core.Head(loss, classes, False, False, True), _core.Encoder(schema, encodings)
    slopes = [(1, 2, 0.5, rng.random(8), 0, 1)]
    linear = _core.Model.linear(schema, head, [0, 1], encoder, np.ones(4), rng.random(8), slopes)
    return [*models, linear.with_threshold(0.3)]


def wide_model():
    """One row of it does not fit in the working memory on the stack."""
    X = np.random.default_rng(0).random((10, 7000))
    return condex.BoostingRegressor(n_estimators=1, min_samples_leaf=1).fit(X, X[:, 0]).model_


def runtime(name):
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("build", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=10_000)
    parser.add_argument("tests", nargs="*", default=[Path(__file__).with_name("test_learners.py")])
    arguments = parser.parse_intermixed_args()
    sys.path.append(str(TESTS))
    jobs = _core.threads(0)
    subprocess.run(
        ["cmake", "--build", arguments.build, "-t", "sanitized", f"-j{jobs}"], check=True
    )
    folder = arguments.build.resolve() / "tests" / "native"
    paths = []
    for number, model in enumerate([wide_model(), *derived_models()]):
        paths.append(folder / f"model{number}.cdx")
        model.save(paths[-1])
    paths += frozen_files()

    def run(instruction_set, *command, **variables):
        variables |= {"CONDEX_ISA": instruction_set, "UBSAN_OPTIONS": "print_stacktrace=1"}
        subprocess.run(command, check=True, env=os.environ | variables)

    def fuzz(name, seed):
        for rounds, models in ((0, paths[:1]), (arguments.rounds, paths[1:])):
            command = [folder / "fuzz_reader", str(seed), str(rounds), *models]
            run(name, *command, ASAN_OPTIONS="max_allocation_size_mb=64")

    def test(name):
        command = [sys.executable, "-c", PYTEST_WITH_EXTENSION, folder / "_core.so"]
        # Python frees little at exit, and links neither runtime.
        preloaded = f"{runtime('libasan.so')} {runtime('libstdc++.so')}"
        run(name, *command, *arguments.tests, ASAN_OPTIONS="detect_leaks=0", LD_PRELOAD=preloaded)

    names = _core.supported_instruction_sets()
    first_seed = len(names) * arguments.seed
    with ThreadPoolExecutor(jobs) as pool:
        runs = [pool.submit(test, name) for name in names]
        runs += [pool.submit(fuzz, name, first_seed + i) for i, name in enumerate(names)]
        for finished in runs:
            finished.result()


if __name__ == "__main__":
    main()
