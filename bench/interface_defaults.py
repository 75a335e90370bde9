"""The default model, for interfaces.py."""

from functools import cache, partial

import catboost
import daal4py
import numpy as np
import pandas as pd

import condex
from condex.bench import rmse
from interface_c import through_c
from interface_races import Feature, Race, one_thread, other_rows, with_calendar
from peers import fit_tuned_lightgbm
from serving_peers import Server, as_float32


def fit_catboost(X, y):
    return catboost.CatBoostRegressor(verbose=False, allow_writing_files=False).fit(X, y)


def default_fit(problem):
    peer = Server("CatBoost", partial(fit_catboost, y=problem.y), np.asfortranarray)
    return Race(lambda X: condex.Regressor().fit(X, problem.y), [peer], problem.fit_error)


def default_forecast(problem):
    """The other rows are moved to later dates, by whole weeks."""
    (X, y), (X_other, y_other) = problem.dated, problem.dated_other
    later = X_other.assign(date=X_other["date"] + pd.Timedelta(weeks=105))

    def theirs(frame):
        model = fit_catboost(with_calendar(frame), y)
        return lambda rows: model.predict(with_calendar(rows))

    return Race(
        lambda frame: condex.Regressor(time="date").fit(frame, y).predict,
        [Server("CatBoost", theirs, lambda frame: frame)],
        lambda predict: rmse(y_other, predict(later)),
        X,
    )


@cache
def served_defaults(width):
    X, y = other_rows(width)
    light = fit_tuned_lightgbm(pd.DataFrame(X), y, classifies=False)
    return one_thread(condex.Regressor().fit(X, y).model_), light.booster_


def default_predict(problem):
    model, booster = served_defaults(problem.width)
    daal4py.daalinit(1)
    peer = Server("daal4py", daal4py.mb.convert_model(booster).predict, as_float32)
    return Race(model.predict, [peer], problem.prediction_error, from_c=through_c(model))


FEATURES = {
    "default_fit": Feature(default_fit, "CatBoost's defaults", max_values=200_000),
    "default_forecast": Feature(
        default_forecast, "the same, with calendar parts", max_values=40_000
    ),
    "default_predict": Feature(default_predict, "daal4py on tuned LightGBM", serves=True),
}
