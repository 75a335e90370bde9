"""Reads other libraries' fitted forests. It imports none of those libraries."""

from typing import Any

from condex._convert.forest import to_model
from condex._convert.lightgbm import read_lightgbm
from condex._convert.xgboost import read_xgboost
from condex._input.tables import open_table
from condex._model import Model
from condex._typing import TableLike

__all__ = ["convert"]

_READERS = {"lightgbm": read_lightgbm, "xgboost": read_xgboost}


def convert(model: Any, X: TableLike | None = None, *, n_jobs: int | None = None) -> Model:
    """A fitted LightGBM or XGBoost model as a `Model`, which gives the same answers to rounding.

    Raises `NotImplementedError`, with the name of the setting, for what a `Model` cannot express.

    Parameters
    ----------
    model : Booster, or an estimator that holds one
        It keeps the rounds that the model's own `predict` uses.
    X : frame, optional
        Some rows like those of training, for what LightGBM does not record: the spaces in the
        columns' names, and which columns were ordered categories.
    n_jobs : int, optional
        As in `load`.
    """
    libraries = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    reader = next((_READERS[name] for name in libraries if name in _READERS), None)
    if reader is None:
        raise TypeError(
            f"convert takes a fitted LightGBM or XGBoost model, not a {type(model).__name__}; "
            "take it out of a pipeline or a search, or load a file with its own library first"
        )
    return Model(to_model(reader(model, None if X is None else open_table(X))), n_jobs)
