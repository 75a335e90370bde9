"""Three processes that fit at once on two cores: default threads over `n_jobs=1`."""

import argparse
import multiprocessing
import os
import statistics
import time

import condex
from condex.bench import friedman

PROCESSES = 3
# The estimator, the rows, and how many fits make a run long enough to time.
WORKLOADS = {
    "kernel, small": (lambda: condex.KernelRegressor(), 500, 3),
    "kernel, large": (lambda: condex.KernelRegressor(n_landmarks=1000, length_scale=3), 100_000, 1),
    "boosting, small": (lambda: condex.BoostingRegressor(n_estimators=200), 5_000, 5),
    "boosting, large": (lambda: condex.BoostingRegressor(n_estimators=100), 300_000, 1),
    "default, small": (lambda: condex.Regressor(), 300, 1),
    "default, large": (lambda: condex.Regressor(), 10_000, 1),
}


def seconds_to_fit(name, n_jobs, start_line):
    make, rows, fits = WORKLOADS[name]
    X, y = friedman(rows)
    estimator = make().set_params(n_jobs=n_jobs)
    start_line.wait()
    start = time.perf_counter()
    for _ in range(fits):
        estimator.fit(X, y)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=WORKLOADS, metavar="WORKLOAD")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(PROCESSES) as pool:
        start_line = manager.Barrier(PROCESSES)

        def run(name, n_jobs):
            return max(pool.starmap(seconds_to_fit, [(name, n_jobs, start_line)] * PROCESSES))

        run("default, small", 1)  # The first fit imports modules.
        for name in options.names:
            pairs = [(run(name, None), run(name, 1)) for _ in range(options.repeats)]
            default, single = map(statistics.median, zip(*pairs, strict=True))
            print(
                f"{name:<18}{default / single:5.2f}  ({default:.2f} s over {single:.2f} s)",
                flush=True,
            )


if __name__ == "__main__":
    main()
