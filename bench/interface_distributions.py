"""The features of `ConditionalDistribution`, for interfaces.py."""

from functools import cache, partial

import daal4py
import numpy as np
import xgboost
from scipy import stats

import boosting
import condex
from distribution import pinball
from interface_boosting import FOREST
from interface_c import through_c
from interface_races import JUDGED, Feature, Race, one_thread, other_rows
from serving_peers import Server, as_float32

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_MEAN = FOREST._replace(rounds=100)
_DRAWS = 10


def fit_distribution(X, y, **event):
    return condex.ConditionalDistribution(boosting.make_condex(_MEAN)).fit(X, y, **event)


def fit_quantile_forests(X, y):
    works = (_MEAN._replace(quantile=level) for level in LEVELS)
    return [boosting.make_lightgbm(work).fit(X, y).booster_ for work in works]


def distribution_fit(problem):
    def ours(X):
        return partial(fit_distribution(X, problem.y).quantile, q=LEVELS)

    def theirs(X):
        boosters = fit_quantile_forests(X, problem.y)
        return lambda X: np.transpose([booster.predict(X) for booster in boosters])

    return Race(
        ours,
        [Server("five LightGBMs", theirs)],
        lambda quantiles: pinball(problem.y_other, quantiles(problem.X_other), LEVELS),
    )


def event_fit(problem):
    """The error is the pinball loss of the logarithms of lifetimes that were never censored.

    XGBoost's accelerated failure time model does not learn the spread, so it stops on a sixth of
    the rows and takes their residuals' for it.
    """
    lifetimes = np.exp(problem.y / 2)
    limits = np.random.default_rng(0).exponential(5, len(lifetimes))
    y, event = np.minimum(lifetimes, limits), lifetimes <= limits
    settings = {"objective": "survival:aft", "grow_policy": "lossguide", "max_depth": 0}
    settings |= {"max_leaves": _MEAN.leaves, "learning_rate": 0.1, "min_child_weight": 20}

    def ours(X):
        model = fit_distribution(X, y, event=event)
        return lambda X: np.log(model.quantile(X, LEVELS))

    def theirs(X):
        def rows(some, **reference):
            ends = {"label_lower_bound": y[some]}
            ends["label_upper_bound"] = np.where(event[some], y[some], np.inf)
            return xgboost.QuantileDMatrix(X[some], **ends, **reference)

        late, train = slice(len(y) // 6), rows(slice(len(y) // 6, None))
        stopping = {"evals": [(rows(late, ref=train), "late")], "early_stopping_rounds": 25}
        booster = xgboost.train(settings, train, _MEAN.rounds, verbose_eval=False, **stopping)
        centres = partial(booster.inplace_predict, predict_type="margin")
        residuals = stats.CensoredData.right_censored(
            np.log(y[late]) - centres(X[late]), ~event[late]
        )
        shifts = stats.norm.ppf(LEVELS, *stats.norm.fit(residuals))
        return lambda X: centres(X)[:, None] + shifts

    return Race(
        ours,
        [Server("xgboost", theirs)],
        lambda quantiles: pinball(problem.y_other / 2, quantiles(problem.X_other), LEVELS),
    )


@cache
def served_distribution(width):
    return one_thread(fit_distribution(*other_rows(width)).model_)


def in_daal4py(boosters):
    daal4py.daalinit(1)
    models = list(map(daal4py.mb.convert_model, boosters))
    return lambda X: [model.predict(X) for model in models]


@cache
def quantile_forests(width):
    return in_daal4py(fit_quantile_forests(*other_rows(width)))


def quantiles(problem):
    model, theirs = served_distribution(problem.width), quantile_forests(problem.width)
    return Race(
        partial(model.quantile, q=LEVELS),
        [Server("daal4py", lambda X: np.transpose(theirs(X)), as_float32)],
        lambda found: pinball(problem.y[:JUDGED], found[:JUDGED], LEVELS),
        from_c=through_c(model, LEVELS),
        peer_share=min(1, 20_000 / len(problem.y)),
    )


@cache
def normal_forests(width):
    """Gives rows' means and variances. The second forest learns from rows new to the first."""
    (X, X_new), (y, y_new) = (np.split(values, 2) for values in other_rows(width))
    errors = y_new - boosting.make_lightgbm(_MEAN).fit(X, y).predict(X_new)
    mean = boosting.make_lightgbm(_MEAN).fit(*other_rows(width))
    variance = boosting.make_lightgbm(FOREST._replace(leaves=8), objective="gamma")
    both = in_daal4py([mean.booster_, variance.fit(X_new, errors**2).booster_])

    def moments(X):
        means, log_variances = both(X)
        return means, np.exp(log_variances)

    return moments


def log_density(problem):
    """The error is the mean negative log density."""
    moments, y = normal_forests(problem.width), problem.y

    def theirs(X):
        means, variances = moments(X)
        return -((y - means) ** 2 / variances + np.log(2 * np.pi * variances)) / 2

    return Race(
        partial(served_distribution(problem.width).log_density, y=y),
        [Server("daal4py", theirs, as_float32)],
        lambda found: -found[:JUDGED].mean(),
    )


def sample(problem):
    """The error is the CRPS."""
    moments = normal_forests(problem.width)

    def theirs(X):
        means, variances = moments(X)
        draws = np.random.default_rng(0).standard_normal((len(X), _DRAWS))
        return means[:, None] + np.sqrt(variances)[:, None] * draws

    def crps(draws):
        draws = draws[:JUDGED]
        return np.abs(draws - problem.y[:JUDGED, None]).mean() - np.abs(np.diff(draws)).mean() / 2

    ours = partial(served_distribution(problem.width).sample, size=_DRAWS, random_state=0)
    return Race(ours, [Server("daal4py", theirs, as_float32)], crps)


FEATURES = {
    "distribution_fit": Feature(distribution_fit, "five LightGBM forests", max_values=10**6),
    "event_fit": Feature(event_fit, "XGBoost's `survival:aft`", max_values=10**6),
    "quantiles": Feature(quantiles, "daal4py on five forests", serves=True),
    "log_density": Feature(log_density, "daal4py on a normal's two forests", serves=True),
    "sample": Feature(sample, "the same", serves=True),
}
