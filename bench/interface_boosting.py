"""Boosted fits, plain and with each option that changes their work, for interfaces.py."""

from functools import partial

import lightgbm
import numpy as np
from sklearn.metrics import mean_absolute_error, mean_poisson_deviance

import boosting
from condex.bench import rmse
from interface_races import Feature, Race, fitter, with_calendar
from serving_peers import Server

FOREST = boosting.Workload(load=None, rounds=30, leaves=31)
_LABELS = 4


def boosting_fit(problem):
    peers = [Server(name, fitter(make(FOREST), problem.y)) for name, make in boosting.PEERS.items()]
    return Race(fitter(boosting.make_condex(FOREST), problem.y), peers, problem.fit_error)


def quantized_lightgbm(work=FOREST, **settings):
    """In `boosting_fit`, this or XGBoost is the fastest peer, so the rest leave out the others."""
    return boosting.make_lightgbm(work, use_quantized_grad=True, **settings)


def dates_fit(problem):
    """The peers' time includes that of pandas for the calendar parts."""
    (X, y), (X_other, y_other) = problem.dated, problem.dated_other

    def peer(name, make):
        def fit(frame):
            model = make(FOREST).fit(with_calendar(frame), y)
            return lambda rows: model.predict(with_calendar(rows))

        return Server(name, fit, lambda frame: frame)

    return Race(
        lambda frame: boosting.make_condex(FOREST).fit(frame, y).predict,
        [peer("lightgbm", quantized_lightgbm), peer("xgboost", boosting.make_xgboost)],
        lambda predict: rmse(y_other, predict(X_other)),
        X,
    )


def time_fit(problem):
    """The rows come in no order. Both sides stop on the latest sixth, and then fit all."""
    X, y = problem.X.copy(), problem.y
    X[:, -1] = np.random.default_rng(0).permutation(len(y))
    later = np.c_[problem.X_other[:, :-1], len(y) + np.arange(len(problem.y_other))]
    ours = boosting.make_condex(FOREST).set_params(time=problem.width - 1, early_stopping=True)

    def theirs(X):
        early, late = np.split(np.argsort(X[:, -1]), [len(y) * 5 // 6])
        stop = lightgbm.early_stopping(25, verbose=False)
        model = quantized_lightgbm()
        model.fit(X[early], y[early], eval_X=X[late], eval_y=y[late], callbacks=[stop])
        return model.set_params(n_estimators=model.best_iteration_).fit(X, y)

    return Race(
        fitter(ours, y),
        [Server("lightgbm", theirs)],
        lambda model: rmse(problem.y_other, model.predict(later)),
        X,
    )


def exposure_fit(problem):
    """The peers fit rates with the exposures as weights, which has the same Poisson loss."""

    def claims(X, y, seed):
        rng = np.random.default_rng(seed)
        years = rng.uniform(0.1, 1, len(y))
        return np.c_[X[:, :-1], years], rng.poisson(years * np.exp(y / 4 - 1))

    X, y = claims(problem.X, problem.y, 0)
    X_other, y_other = claims(problem.X_other, problem.y_other, 1)
    ours = boosting.make_condex(FOREST).set_params(loss="poisson", exposure=problem.width - 1)

    def peer(name, model):
        def fit(parts):
            features, years = parts
            model.fit(features, y / years, sample_weight=years)
            return lambda rows: model.predict(rows[:, :-1]) * rows[:, -1]

        return Server(name, fit, lambda X: (X[:, :-1].copy(), X[:, -1].copy()))

    return Race(
        lambda X: fitter(ours, y)(X).predict,
        [
            peer("lightgbm", quantized_lightgbm(objective="poisson")),
            peer("xgboost", boosting.make_xgboost(FOREST).set_params(objective="count:poisson")),
        ],
        lambda predict: mean_poisson_deviance(y_other, predict(X_other)),
        X,
    )


def labels_fit(problem):
    """LightGBM bins the rows once for all labels. The error is the Brier score."""

    def labels(X, y):
        return (y[:, None] / 2 + X[:, :_LABELS] > 0.5).astype(int)

    Y, Y_other = labels(problem.X, problem.y), labels(problem.X_other, problem.y_other)
    work = FOREST._replace(classifies=True)
    settings = {"objective": "binary", "use_quantized_grad": True, "verbose": -1}

    def light(X):
        rows = lightgbm.Dataset(X, Y[:, 0], params=settings).construct()
        boosters = [lightgbm.train(settings, rows.set_label(y), work.rounds) for y in Y.T]
        return lambda X: np.transpose([booster.predict(X) for booster in boosters])

    def probabilities(make):
        return lambda X: make(work).fit(X, Y).predict_proba

    return Race(
        probabilities(boosting.make_condex),
        [Server("lightgbm", light), Server("xgboost", probabilities(boosting.make_xgboost))],
        lambda predict: np.square(predict(problem.X_other) - Y_other).mean(),
    )


def interaction_fit(problem):
    """Each branch keeps to one set of four neighbouring columns."""
    sets = np.arange(problem.width // 4 * 4).reshape(-1, 4).tolist()
    extreme = boosting.make_xgboost(FOREST).set_params(interaction_constraints=str(sets))
    peers = [
        Server("lightgbm", fitter(quantized_lightgbm(interaction_constraints=sets), problem.y)),
        Server("xgboost", fitter(extreme, problem.y)),
    ]
    ours = boosting.make_condex(FOREST).set_params(interaction_cst=sets)
    return Race(fitter(ours, problem.y), peers, problem.fit_error)


def scoring_fit(problem):
    """Each round is judged by its absolute error on given rows, which the peers have built in."""
    y, count = problem.y, min(len(problem.y) // 5, len(problem.y_other) // 2)
    X_val, y_val = problem.X_other[:count], problem.y_other[:count]
    ours = boosting.make_condex(FOREST)
    ours.set_params(scoring="neg_mean_absolute_error", early_stopping=True)
    light = quantized_lightgbm(metric="l1", early_stopping_round=25)
    extreme = boosting.make_xgboost(FOREST).set_params(eval_metric="mae", early_stopping_rounds=25)
    return Race(
        partial(ours.fit, y=y, X_val=X_val, y_val=y_val),
        [
            Server("lightgbm", partial(light.fit, y=y, eval_X=X_val, eval_y=y_val)),
            Server("xgboost", partial(extreme.fit, y=y, eval_set=[(X_val, y_val)], verbose=False)),
        ],
        lambda model: mean_absolute_error(
            problem.y_other[count:], model.predict(problem.X_other[count:])
        ),
    )


FEATURES = {
    "boosting_fit": Feature(boosting_fit, "LightGBM, XGBoost, scikit-learn"),
    "dates_fit": Feature(dates_fit, "LightGBM, XGBoost, after pandas' calendar parts"),
    "time_fit": Feature(time_fit, "LightGBM, sorted, stopped and refitted"),
    "exposure_fit": Feature(exposure_fit, "LightGBM, XGBoost"),
    "labels_fit": Feature(labels_fit, "LightGBM, XGBoost"),
    "interaction_fit": Feature(interaction_fit, "LightGBM, XGBoost"),
    "scoring_fit": Feature(scoring_fit, "LightGBM, XGBoost"),
}
