"""Fits from disk: time per row beside a fit in memory, and the peak of anonymous memory.

    ./run bench disk [memory mapped parquet] [--boosting] [--rows 20000000]

The table is Friedman's, with 20 float32 columns; the fit in memory takes a tenth of the rows. Each
fit has a process of its own, all of whose anonymous memory counts, Python's and the imports' too.
"""

import argparse
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import condex
from condex.bench import friedman, rmse
from memory import in_fresh_process, megabytes

WIDTH, BATCH_ROWS = 20, 250_000
NAMES = [f"x{j}" for j in range(WIDTH)]


def batches(rows):
    for start in range(0, rows, BATCH_ROWS):
        X, y = friedman(min(BATCH_ROWS, rows - start), WIDTH, seed=start + 2)
        yield start, X.astype(np.float32), y


def write_arrays(folder, rows):
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float32, (rows, WIDTH))
    y = np.lib.format.open_memmap(folder / "y.npy", "w+", np.float64, (rows,))
    for start, X_part, y_part in batches(rows):
        X[start : start + BATCH_ROWS], y[start : start + BATCH_ROWS] = X_part, y_part


def write_parquet(folder, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    for start, X, y in batches(rows):
        table = pa.table([*np.ascontiguousarray(X.T), y], names=[*NAMES, "y"])
        pq.write_table(table, folder / f"{start:012}.parquet", use_dictionary=False)


def open_parquet(folder):
    import pyarrow.dataset as ds

    return ds.dataset(folder), "y"


def open_arrays(mode):
    return lambda folder: [np.load(folder / f"{name}.npy", mmap_mode=mode) for name in "Xy"]


# How each is written and opened, and its share of the rows.
SOURCES = {
    "memory": (write_arrays, open_arrays(None), 0.1),
    "mapped": (write_arrays, open_arrays("r"), 1),
    "parquet": (write_parquet, open_parquet, 1),
}


def measure(source, folder, boosting):
    """The fit's seconds, its peak in megabytes, and its test error."""
    peak, done = 0, threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.01):
            peak = max(peak, megabytes("RssAnon"))

    inputs = SOURCES[source][1](folder)
    estimator = (
        condex.BoostingRegressor(n_estimators=100)
        if boosting
        else condex.KernelRegressor(n_landmarks=1000)
    )
    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    estimator.fit(*inputs)
    seconds = time.perf_counter() - start
    done.set()
    X_test, y_test = friedman(50_000, WIDTH, seed=1)
    return seconds, peak, rmse(y_test, estimator.predict(X_test))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=list(SOURCES))
    parser.add_argument("--boosting", action="store_true")
    parser.add_argument("--rows", type=int, default=20_000_000)
    arguments = parser.parse_args()
    first = None
    for source in arguments.sources:
        write, _, share = SOURCES[source]
        rows = round(share * arguments.rows)
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            write(Path(folder), rows)
            seconds, peak, error = in_fresh_process(
                measure, source, Path(folder), arguments.boosting
            )
        first = first or seconds / rows
        print(
            f"{source:<8}{rows:>12,} rows {seconds:7.1f} s, {seconds / rows / first:.2f}x "
            f"the first per row; {peak:.0f} MB; error {error:.5f}",
            flush=True,
        )
