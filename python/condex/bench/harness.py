"""Runs contenders in turn on the same work, and reports their times as ratios."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from condex._typing import Array, Floats

# Long enough for the previous contender's threads to stop spinning.
_SETTLE_SECONDS = 0.15


class Contender(NamedTuple):
    name: str
    # The work that is timed.
    run: Callable[[], Any]
    # The test error of what `run` returned. It is not timed.
    error: Callable[[Any], float] | None = None


class Result(NamedTuple):
    name: str
    seconds: float
    error: float | None


def compare(contenders: Sequence[Contender], repeats: int = 3) -> list[Result]:
    """Each contender's median time. Runs are interleaved, so that drift affects all alike."""
    seconds: list[list[float]] = [[] for _ in contenders]
    errors: list[float | None] = [None] * len(contenders)
    for repeat in range(repeats):
        for i, contender in enumerate(contenders):
            gc.collect()
            time.sleep(_SETTLE_SECONDS)
            start = time.perf_counter()
            outcome = contender.run()
            seconds[i].append(time.perf_counter() - start)
            if repeat == 0 and contender.error is not None:
                errors[i] = contender.error(outcome)
            del outcome
    return [
        Result(contender.name, statistics.median(times), error)
        for contender, times, error in zip(contenders, seconds, errors, strict=True)
    ]


def report(title: str, results: Sequence[Result]) -> float:
    """Print the results, and return the first one's speed-up over the fastest of the others."""
    ours, *peers = results
    speedup = min(peer.seconds for peer in peers) / ours.seconds
    print(f"{title}: {speedup:.2f}x")
    for result in results:
        error = "" if result.error is None else f"  error {result.error:.6g}"
        print(f"  {result.name:<28}{result.seconds:10.4f} s{error}", flush=True)
    return speedup


def rmse(truth: Array, predictions: Array) -> float:
    return float(np.sqrt(np.mean(np.square(np.asarray(truth) - predictions))))


def friedman(rows: int, features: int = 10, seed: int = 0) -> tuple[Floats, Floats]:
    """Friedman's first problem (1991): five uniform features matter, and the noise is standard."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, features))
    mean = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    return X, mean + 10 * X[:, 3] + 5 * X[:, 4] + rng.standard_normal(rows)
