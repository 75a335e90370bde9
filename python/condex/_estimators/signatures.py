"""Helpers for pairs of estimators whose parameters are mostly the same."""

from collections.abc import Callable
from inspect import cleandoc
from typing import Any


def with_shared_doc[Class: type](text: str) -> Callable[[Class], Class]:
    """Puts `text` in place of `{shared}` in a class's docstring."""

    def document(estimator: Class) -> Class:
        # A docstring has lost its indentation, and `text` has not.
        estimator.__doc__ = cleandoc(estimator.__doc__ or "").replace("{shared}", cleandoc(text))
        return estimator

    return document


def store_parameters(estimator: Any, arguments: dict[str, Any]) -> None:
    """Keeps a constructor's arguments unchanged under their own names, as scikit-learn requires."""
    for name in estimator._get_param_names():
        setattr(estimator, name, arguments[name])
