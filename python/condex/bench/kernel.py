"""The kernel learner beside its NumPy reference."""

from functools import partial
from typing import Any

import condex
from condex import reference
from condex.bench.harness import Contender, compare, friedman, report, rmse


def contenders(rows: int, landmarks: int, seed: int = 0) -> list[Contender]:
    """Two solves of one problem: given landmarks, the median length scale and a penalty of 1e-7."""
    X, y = friedman(rows, seed=seed)
    X_test, y_test = friedman(20_000, seed=seed + 1)
    settings: dict[str, Any] = {
        "landmarks": X[:landmarks],
        "length_scale": "median",
        "penalty": 1e-7,
    }
    estimator = condex.KernelRegressor(**settings)

    def error(model: Any) -> float:
        return rmse(y_test, model.predict(X_test))

    return [
        Contender("condex", lambda: estimator.fit(X, y), error),
        Contender("NumPy reference", lambda: reference.fit_kernel(X, y, **settings), error),
    ]


def solve(rows: int, landmarks: int, repeats: int) -> None:
    title = f"Kernel solve, {rows:,} x 10, {landmarks:,} landmarks"
    report(title, compare(contenders(rows, landmarks), repeats))


def predict(rows: int, landmarks: int, repeats: int) -> None:
    X, y = friedman(rows, seed=2)
    timed = []
    for fitter in contenders(10 * landmarks, landmarks):
        model = fitter.run()
        timed.append(Contender(fitter.name, partial(model.predict, X), partial(rmse, y)))
    report(f"Kernel predict, {rows:,} x 10, {landmarks:,} landmarks", compare(timed, repeats))


def run() -> None:
    solve(5_000, 500, repeats=5)
    solve(100_000, 1_500, repeats=1)
    predict(50_000, 1_000, repeats=3)
