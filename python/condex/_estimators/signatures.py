"""Helpers for estimators whose parameters are mostly the same."""

import textwrap
from collections.abc import Callable
from inspect import cleandoc
from typing import Any

# Entries that mean the same wherever they appear, indented as in a class's docstring.
_COMMON_DOCS = {
    "exposure": """exposure : str or int, optional
        The column of X that multiplies the mean, such as years insured. It is not a feature.""",
    "classes": """class_weight : dict or "balanced", optional
        Multiplies the sample weights. "balanced" gives each class the same total.
    threshold : float, optional
        With two classes or several labels, the probability from which `predict` says yes; with the
        hinge loss, the score. The saved model keeps it.""",
    "categorical_features": """categorical_features : names, positions or mask, optional
        Numeric columns to treat as categories. Text and categorical columns always are.""",
    "time": """time : str or int, optional
        The column of dates or numbers that orders the rows, if the model will be asked about later
        ones. Every choice is then judged on rows later than those it was fitted on.""",
    "running": """n_jobs : int, optional
        Threads; by default all that the process may use. The model does not depend on it.
    random_state : int, RandomState or None
    verbose : bool
        Whether to show a progress bar.""",
}


def with_shared_doc[Class: type](text: str = "") -> Callable[[Class], Class]:
    """Puts `text` in place of `{shared}` in a class's docstring, and common entries by name."""

    def document(estimator: Class) -> Class:
        doc = cleandoc(estimator.__doc__ or "")
        for name, entry in ({"shared": text} | _COMMON_DOCS).items():
            # A docstring has lost its indentation, and these have not.
            doc = doc.replace(f"{{{name}}}", textwrap.dedent(f"    {entry}"))
        estimator.__doc__ = doc
        return estimator

    return document


def store_parameters(estimator: Any, arguments: dict[str, Any]) -> None:
    """Keeps a constructor's arguments unchanged under their own names, as scikit-learn requires."""
    for name in estimator._get_param_names():
        setattr(estimator, name, arguments[name])
