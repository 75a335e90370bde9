"""Clang's build beside this one, on the kernel solve, six boosting fits and a forest's batch.

It uses the build that `./run platform clang` leaves. The two take turns, each in its own process.
"""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import condex
from condex.bench import friedman

CLANG = Path(__file__).parents[1] / "build" / "clang" / "venv" / "bin" / "python"


def workloads():
    """Yields each one's name, a call that pickles, and how often a turn repeats it."""
    from boosting import HEADLINE, make_condex

    X, y = friedman(200_000)
    kernel = condex.KernelRegressor(landmarks=X[:2000], length_scale="median", penalty=1e-7)
    yield "Kernel solve, 200,000 x 10", partial(kernel.fit, X, y), 1
    for name, work in HEADLINE.items():
        X, y, _, _ = work.load()
        yield f"Boosting fit, {name}", partial(make_condex(work).fit, X, y), 1 + 2 * (X.size < 1e6)
    shape = {"n_estimators": 100, "max_leaf_nodes": 63, "learning_rate": 0.1}
    forest = condex.BoostingRegressor(**shape, early_stopping=False).fit(*friedman(50_000, 28))
    yield "Forest, 100,000 rows", partial(forest.model_.predict, friedman(100_000, 28, 1)[0]), 20


def take_turn(file):
    calls = pickle.loads(file.read_bytes())
    times = {name: min(timeit.repeat(call, number=1, repeat=count)) for name, call, count in calls}
    print(json.dumps(times))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--turn", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.turn:
        return take_turn(arguments.turn)
    if not CLANG.exists():
        sys.exit("First run ./run platform clang")
    turns = {sys.executable: [], CLANG: []}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "workloads")
        file.write_bytes(pickle.dumps(list(workloads())))
        for _ in range(arguments.repeats):
            for python, times in turns.items():
                printed = subprocess.check_output([python, __file__, "--turn", file])
                times.append(json.loads(printed))
    print(f"{'Median seconds':<30}{'this':>8}{'Clang':>8}{'ratio':>8}")
    for name in turns[CLANG][0]:
        this, clang = (np.median([turn[name] for turn in times]) for times in turns.values())
        print(f"{name:<30}{this:8.3f}{clang:8.3f}{clang / this:8.2f}")
    return None


if __name__ == "__main__":
    main()
