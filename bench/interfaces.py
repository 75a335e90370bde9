"""Every feature through every interface, beside its fastest peer.

    python bench/interfaces.py [FEATURE ...] [--rows 1000 100000] [--widths 8 100] [--full]

Each line gives the fastest peer's time, condex's speed-up over it through each interface, and both
errors. A table in Markdown follows. The peers get the layout that they take fastest.
"""

import argparse
import gc
import statistics
import time
from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
from threadpoolctl import threadpool_limits

import interface_boosting
import interface_defaults
import interface_distributions
import interface_forests
import interface_kernels
from _grids import add_clock_option, print_markdown
from interface_races import Problem

FEATURES = (
    interface_boosting.FEATURES
    | interface_forests.FEATURES
    | interface_kernels.FEATURES
    | interface_distributions.FEATURES
    | interface_defaults.FEATURES
)
# Quick work is repeated for this long. Threads that spin after it have stopped in twice that.
_SECONDS = 0.05
# On so few rows, what a first call imports or compiles would outweigh the work.
_FEW_ROWS = 1000


def strided(X):
    spread = np.empty((len(X), 2 * X.shape[1]))[:, ::2]
    spread[...] = X
    return spread


LAYOUTS = {
    "C order": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": strided,
    "pandas": pd.DataFrame,
    "polars": partial(pl.DataFrame, orient="row"),
    "sparse": scipy.sparse.csr_matrix,
}
# A long fit spends little on reading, so it gets only these.
_UNLIKE_LAYOUTS = ("C order", "polars", "sparse")
# Only a frame can hold both numbers and dates.
DATED_LAYOUTS = {"pandas": pd.DataFrame, "polars": pl.from_pandas}


class Timing(NamedTuple):
    seconds: float
    error: float


class Cell(NamedTuple):
    speedups: list[float]
    # condex's worst over the fastest peer's.
    error_ratio: float
    # In words, if the work was on fewer rows than its column says.
    note: str

    def __str__(self):
        ends = dict.fromkeys(f"{end(self.speedups):.1f}" for end in (min, max))
        return "–".join(ends) + self.note


def timing(work, argument, error, clock):
    """The median of as many calls as it takes to fill `_SECONDS`."""
    seconds = []
    while sum(seconds) < _SECONDS:
        result, start = None, clock()
        result = work(argument)
        seconds.append(clock() - start)
    return Timing(statistics.median(seconds), error(result))


def contenders(feature, race, X, arguments):
    """For condex's interfaces and for the peers: each name, function and argument."""
    layouts = DATED_LAYOUTS if isinstance(X, pd.DataFrame) else LAYOUTS
    names = [name for name in layouts if name in arguments.layouts] or list(layouts)
    if not feature.reads_rows or (feature.max_values and not arguments.full):
        names = names[:1]
    elif len(X) > _FEW_ROWS and not (feature.serves or arguments.full):
        names = [name for name in names if name in _UNLIKE_LAYOUTS] or names
    ours = [(name, race.ours, layouts[name](X)) for name in names]
    if race.from_c:
        ours.append(("C", race.from_c, X))
    some = X[: round(race.peer_share * len(X))]
    return ours, [(peer.name, peer.predict, peer.prepare(some)) for peer in race.peers]


def run(name, problem, arguments):
    """Prints one line, and returns the speed-ups and the ratio of errors."""
    feature, runs = FEATURES[name], defaultdict(list)
    race = feature.prepare(problem)
    ours, theirs = contenders(feature, race, problem.X if race.X is None else race.X, arguments)
    if len(problem.y) <= _FEW_ROWS and not feature.max_values:
        for _, work, argument in (ours[0], *theirs):
            work(argument)
    gc.collect()
    gc.freeze()  # Or a collection during one call would visit every library's objects.
    with threadpool_limits(1 if feature.serves else None):
        for _ in range(arguments.repeats):
            for group in (*([peer] for peer in theirs), ours):
                time.sleep(0 if feature.serves else 2 * _SECONDS)
                for key, work, argument in group:
                    runs[key].append(timing(work, argument, race.error, arguments.clock))
    medians = {key: statistics.median_low(timings) for key, timings in runs.items()}
    peer = min((key for key, *_ in theirs), key=medians.get)
    seconds, error = medians[peer].seconds / race.peer_share, medians[peer].error
    speedups = {key: seconds / medians[key].seconds for key, *_ in ours}
    worst = max(medians[key].error for key in speedups)
    print(
        f"{name}, {len(problem.y):,} x {problem.width}: {peer} {seconds:.3g} s",
        "  ".join(f"{key} {speedup:.1f}x" for key, speedup in speedups.items()),
        f"error {worst:.4g} against {error:.4g}",
        sep=" | ",
        flush=True,
    )
    return list(speedups.values()), worst / error


def print_table(cells, shapes):
    titles = [f"{rows:,} × {width}" for rows, width in shapes]
    lines = [["Feature", "Peers", *titles, "Error"], ["---"] * (len(shapes) + 3)]
    for name, own in cells.items():
        ratios = [cell.error_ratio for cell in own.values()]
        errors = "–".join(dict.fromkeys(f"{end(ratios):.2f}" for end in (min, max)))
        shown = [str(own.get(shape, "")) for shape in shapes]
        lines.append([f"`{name}`", FEATURES[name].peers, *shown, errors])
    print_markdown(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features", nargs="*", default=FEATURES, help=", ".join(FEATURES))
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--widths", type=int, nargs="+", default=[8, 100])
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    parser.add_argument("--full", action="store_true", help="leave out no rows or layouts")
    parser.add_argument("--repeats", type=int, default=1)
    add_clock_option(parser)
    parser.add_argument("--cache", type=Path, default="build/interfaces", help="for peers' models")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    shapes = [(rows, width) for rows in arguments.rows for width in arguments.widths]
    problem_of = cache(partial(Problem, folder=arguments.cache.resolve()))
    cells = {name: {} for name in arguments.features}
    for rows, width in shapes:
        for name in arguments.features:
            feature, used = FEATURES[name], rows
            if feature.max_values and not arguments.full:
                used = min(rows, max(_FEW_ROWS, feature.max_values // width))
            if rows == arguments.rows[0] or (feature.reads_rows and used > arguments.rows[0]):
                note = f" ({used:,} rows)" if used < rows else ""
                found = run(name, problem_of(used, width), arguments)
                cells[name][rows, width] = Cell(*found, note)
        problem_of.cache_clear()
    print_table(cells, shapes)


if __name__ == "__main__":
    main()
