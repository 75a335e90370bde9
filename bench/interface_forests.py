"""The features of a fitted forest, for interfaces.py."""

from functools import cache, partial

import daal4py
import lightgbm
import numpy as np
import xgboost
from sklearn.inspection import partial_dependence

import boosting
import condex
from condex.bench import rmse
from interface_boosting import FOREST
from interface_c import through_c
from interface_races import JUDGED, Feature, Race, one_thread, other_rows, with_calendar
from serving_peers import Server, as_float32, forest_servers

SERVERS = "lleaves, daal4py, ONNX Runtime, LightGBM"
_EFFECT_BINS = 16


@cache
def forests(width):
    return boosting.fit_forests(FOREST, *other_rows(width))


def servers_of(booster, path):
    """The first booster to be given a path stays there, so that it is compiled only once."""
    if not path.exists():
        booster.save_model(path)
    return forest_servers(path, categorical=False)


def boosting_predict(problem):
    ours, light, _ = forests(problem.width)
    model, peers = one_thread(ours), servers_of(light, problem.folder / f"{problem.width}.txt")
    return Race(model.predict, peers, problem.prediction_error, from_c=through_c(model))


def dates_predict(problem):
    """The peers' time includes that of pandas for the calendar parts."""
    (X, y), (X_other, y_other) = problem.dated, problem.dated_other
    model = one_thread(boosting.make_condex(FOREST).fit(X_other, y_other).model_)
    light = boosting.make_lightgbm(FOREST).fit(with_calendar(X_other), y_other).booster_

    def from_frame(server):
        def predict(frame):
            return server.predict(server.prepare(with_calendar(frame)))

        return Server(server.name, predict, lambda frame: frame)

    return Race(
        model.predict,
        list(map(from_frame, servers_of(light, problem.folder / f"dates_{problem.width}.txt"))),
        lambda predictions: rmse(y[:JUDGED], np.ravel(predictions)[:JUDGED]),
        X,
    )


def explain(problem):
    ours, light, extreme = forests(problem.width)
    extreme.set_param("nthread", 1)
    peers = [
        Server("LightGBM", partial(light.predict, pred_contrib=True, num_threads=1)),
        Server("XGBoost", partial(extreme.predict, pred_contribs=True), xgboost.DMatrix),
    ]
    return Race(
        one_thread(ours).explain,
        peers,
        lambda values: problem.prediction_error(values[:JUDGED].sum(axis=1)),
        peer_share=min(1, JUDGED / len(problem.y)),
    )


def effects(problem):
    """The error is that of the expected against the actual means, in the first column's bins."""
    rows, y = (problem.X_other, problem.y_other), problem.y
    model = one_thread(boosting.make_condex(FOREST).fit(*rows).model_)
    theirs = boosting.make_scikit_learn(FOREST).fit(*rows)

    def tables(X):
        expected, found = theirs.predict(X), {}
        for j, column in enumerate(X.T):
            levels = np.linspace(0, 1, _EFFECT_BINS + 1)[1:-1]
            cuts = np.unique(np.quantile(column[:: max(1, len(X) // 10_000)], levels))
            bins = np.searchsorted(cuts, column)
            counts = np.maximum(np.bincount(bins), 1)
            curve = partial_dependence(theirs, X, [j], custom_values={j: cuts}, method="recursion")
            found[f"column {j}"] = {
                "effect": curve.average[0],
                "actual": np.bincount(bins, y) / counts,
                "expected": np.bincount(bins, expected) / counts,
            }
        return found

    return Race(
        lambda X: condex.effects(model, X, y, bins=_EFFECT_BINS),
        [Server("scikit-learn", tables, np.asfortranarray)],
        lambda found: rmse(found["column 0"]["actual"], found["column 0"]["expected"]),
    )


def convert(problem):
    """From LightGBM's booster to something that predicts. lleaves takes seconds to compile one."""
    light = forests(problem.width)[1]
    return Race(
        lambda _: condex.convert(light),
        [Server("daal4py", lambda _: daal4py.mb.convert_model(light))],
        lambda model: problem.prediction_error(model.predict(as_float32(problem.X[:JUDGED]))),
    )


def save_and_load(problem):
    ours, light, extreme = forests(problem.width)
    path = problem.folder / "saved.ubj"

    def round_trip(save, load):
        def run(_):
            save(path)
            return load(path)

        return run

    def load_xgboost(path):
        return xgboost.Booster(model_file=path).inplace_predict

    peers = [
        Server(
            "LightGBM",
            round_trip(light.save_model, lambda p: lightgbm.Booster(model_file=p).predict),
        ),
        Server("XGBoost", round_trip(extreme.save_model, load_xgboost)),
    ]
    return Race(
        round_trip(ours.save, lambda path: condex.load(path).predict),
        peers,
        lambda predict: problem.prediction_error(predict(problem.X[:JUDGED])),
    )


FEATURES = {
    "boosting_predict": Feature(boosting_predict, SERVERS, serves=True),
    "dates_predict": Feature(dates_predict, "those, after pandas' calendar parts", serves=True),
    "explain": Feature(explain, "LightGBM, XGBoost", serves=True, max_values=10**6),
    "effects": Feature(effects, "`partial_dependence` by recursion + NumPy", serves=True),
    "convert": Feature(convert, "daal4py", serves=True, reads_rows=False),
    "save_and_load": Feature(save_and_load, "LightGBM, XGBoost", reads_rows=False),
}
