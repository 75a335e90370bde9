"""How time and memory grow when one size of a job grows tenfold.

    python bench/growth.py [JOB ...] [--axes rows levels] [--cpu-time]

It prints a line for each job and size, and then tables in Markdown. Memory is the rise in the peak
resident size, so it leaves out the inputs.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

import condex
from _grids import add_clock_option, print_markdown
from condex.bench import friedman
from memory import peak_megabytes

# Each size before it grows, and what it counts. The rows are each job's own.
AXES = {
    "rows": (None, "rows"),
    "columns": (10, "columns"),
    "categories": (2, "categorical columns"),
    "levels": (100, "levels"),
    "classes": (3, "classes"),
    "outputs": (2, "outputs"),
    "trees": (30, "trees"),
}
# Quick work is repeated for this long, and its least time is taken.
_SECONDS = 0.3


def table(rows, columns, categories=0, levels=0, classes=0, outputs=0, **_):
    X, y = friedman(rows, columns)
    rng = np.random.default_rng(0)
    if outputs:
        y = y[:, None] + 5 * np.sin(X[:, :5] @ rng.standard_normal((5, outputs)))
        y += rng.standard_normal(y.shape)
    if categories:
        X = pd.DataFrame(X).add_prefix("x")
    for j in range(categories):
        codes = rng.integers(levels, size=rows)
        X[f"c{j}"] = pd.Categorical(codes)
        y += rng.standard_normal(levels)[codes]
    return X, pd.qcut(y, classes, labels=False) if classes else y


def dated_table(**sizes):
    """Hourly rows, whose target also has a trend and a daily cycle."""
    X, y = table(**sizes)
    hours = np.arange(len(y))
    frame = pd.DataFrame(X).add_prefix("x")
    frame["date"] = pd.Timestamp(2020, 1, 1) + pd.to_timedelta(hours, "h")
    return frame, (y.T + 3 * np.sin(2 * np.pi * hours / 24) + 3 * hours / len(y)).T


def word_counts(rows, columns, **_):
    """A sparse table of 200 times `columns` words, of which a row has 30, by Zipf's law."""
    rng, words = np.random.default_rng(0), 200 * columns
    chances = 1 / np.arange(10, words + 10)
    drawn = rng.choice(words, size=30 * rows, p=chances / chances.sum())
    positions = np.arange(rows).repeat(30), drawn
    X = scipy.sparse.csr_array((np.ones(drawn.size), positions), shape=(rows, words))
    weights = rng.standard_normal(words) * (rng.random(words) < 0.2)
    return X, X @ weights + rng.standard_normal(rows)


def forest(trees, classes=0, **_):
    kind = condex.BoostingClassifier if classes else condex.BoostingRegressor
    return kind(n_estimators=trees, learning_rate=0.1, max_bins=255, early_stopping=False)


def kernel(classes=0, **_):
    kind = condex.KernelClassifier if classes else condex.KernelRegressor
    return kind(n_landmarks=500, length_scale="median", penalty=1e-5)


def fitting(make, load=table):
    return lambda sizes: partial(make(**sizes).fit, *load(**sizes))


def serving(method, make):
    def prepare(sizes):
        X, y = table(**sizes)
        return partial(getattr(make(**sizes).fit(X[:5000], y[:5000]).model_, method), X)

    return prepare


class Job(NamedTuple):
    # From the sizes to the work, which takes no arguments.
    prepare: Callable
    rows: int
    # Those that matter to it.
    axes: set[str]
    # Sizes that it has even when they are not what grows.
    always: tuple[str, ...] = ()


_TABLE = {"rows", "columns", "categories", "levels"}
_TARGETS = {"classes", "outputs"}
LEARNERS = {
    "boosting_fit": Job(fitting(forest), 30_000, set(AXES)),
    "boosting_predict": Job(serving("predict", forest), 30_000, set(AXES)),
    "explain": Job(serving("explain", forest), 30_000, {"rows", "columns", "trees"}),
    "kernel_fit": Job(fitting(kernel), 30_000, _TABLE | _TARGETS),
    "kernel_predict": Job(serving("predict", kernel), 30_000, _TABLE | _TARGETS),
    "kernel_pca": Job(
        fitting(lambda **_: condex.KernelPCA(5, n_landmarks=500)), 30_000, {"rows", "columns"}
    ),
}
DEFAULTS = {
    "regressor": Job(fitting(lambda **_: condex.Regressor()), 1000, _TABLE | {"outputs"}),
    "classifier": Job(
        fitting(lambda **_: condex.Classifier()), 1000, _TABLE | {"classes"}, ("classes",)
    ),
    "distribution": Job(fitting(lambda **_: condex.ConditionalDistribution()), 1000, _TABLE),
    "dated": Job(
        fitting(lambda **_: condex.Regressor(time="date"), dated_table), 1000, _TABLE | {"outputs"}
    ),
    "sparse": Job(fitting(lambda **_: condex.Regressor(), word_counts), 1000, {"rows", "columns"}),
}
JOBS = LEARNERS | DEFAULTS


def sizes_for(job, axis, factor):
    """A table has categories, classes or several outputs only where they are what grows."""
    present = {"rows", "columns", "trees", axis, *job.always}
    if axis in ("categories", "levels"):
        present |= {"categories", "levels"}
    return {name: (AXES[name][0] or job.rows) * (factor if name == axis else 1) for name in present}


def measure(work, clock):
    """Its seconds and megabytes."""
    seconds = []

    def timed():
        start = clock()
        work()
        seconds.append(clock() - start)

    megabytes = peak_megabytes(timed)
    while sum(seconds) < _SECONDS:
        timed()
    return min(seconds), megabytes


def print_table(names, cells):
    lines = [["Ten times", *(f"`{name}`" for name in names)], ["---"] * (len(names) + 1)]
    for axis, (size, what) in AXES.items():
        if any(row := [cells.get((name, axis), "") for name in names]):
            lines.append([f"{size or JOBS[names[0]].rows:,} {what}", *row])
    print_markdown(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", default=JOBS, help=", ".join(JOBS))
    parser.add_argument("--axes", nargs="+", choices=AXES, default=AXES)
    add_clock_option(parser)
    arguments = parser.parse_args()
    cells, measured = {}, {}
    for name in arguments.jobs:
        job = JOBS[name]
        for axis in filter(job.axes.__contains__, arguments.axes):
            pair = []
            for sizes in (sizes_for(job, axis, factor) for factor in (1, 10)):
                if (key := (name, *sorted(sizes.items()))) not in measured:
                    measured[key] = measure(job.prepare(sizes), arguments.clock)
                pair.append(measured[key])
            (short, less), (long, more) = pair
            cells[name, axis] = f"{long / short:.1f}× ({less:.1f} → {more:.1f})"
            print(f"{name}, {axis}: {short:.3g} to {long:.3g} s, {cells[name, axis]}", flush=True)
    for group in (LEARNERS, DEFAULTS):
        if names := [name for name in group if name in arguments.jobs]:
            print_table(names, cells)


if __name__ == "__main__":
    main()
