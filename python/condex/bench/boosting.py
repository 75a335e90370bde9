"""Boosting beside the NumPy reference."""

from condex._estimators.boosting import BoostingRegressor
from condex.bench.harness import Contender, compare, friedman, report, rmse
from condex.reference.boosting import fit_boosting


def run() -> None:
    X, y = friedman(50_000)
    X_test, y_test = friedman(50_000, seed=1)
    rounds, rate, leaves, least = 50, 0.2, 31, 20
    ours = BoostingRegressor(
        n_estimators=rounds,
        learning_rate=rate,
        max_leaf_nodes=leaves,
        min_samples_leaf=least,
        max_bins=255,
        l2_regularization=0,
        subsample=1,
        max_features=1,
    )
    fits = [
        Contender("condex", lambda: ours.fit(X, y), lambda m: rmse(y_test, m.predict(X_test))),
        Contender(
            "NumPy reference",
            lambda: fit_boosting(
                X,
                y,
                n_estimators=rounds,
                learning_rate=rate,
                max_leaf_nodes=leaves,
                min_samples_leaf=least,
            ),
            lambda model: rmse(y_test, model.scores(X_test)),
        ),
    ]
    report(f"Boosting fit, 50,000 × 10, {rounds} trees of {leaves} leaves", compare(fits))
