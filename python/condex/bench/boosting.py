"""Boosting beside the NumPy reference."""

from typing import Any

from condex._estimators.boosting import BoostingRegressor
from condex.bench.harness import Contender, compare, friedman, report, rmse
from condex.reference.boosting import fit_boosting


def run() -> None:
    X, y = friedman(50_000)
    X_test, y_test = friedman(50_000, seed=1)
    shared: dict[str, Any] = {
        "n_estimators": 50,
        "learning_rate": 0.2,
        "max_leaf_nodes": 31,
        "min_samples_leaf": 20,
    }
    estimator = BoostingRegressor(
        **shared, max_bins=255, l2_regularization=0, subsample=1, max_features=1
    )
    ours = Contender(
        "condex", lambda: estimator.fit(X, y), lambda m: rmse(y_test, m.predict(X_test))
    )
    numpy = Contender(
        "NumPy reference",
        lambda: fit_boosting(X, y, **shared),
        lambda m: rmse(y_test, m.scores(X_test)),
    )
    report("Boosting fit, 50,000 × 10, 50 trees of 31 leaves", compare([ours, numpy]))
