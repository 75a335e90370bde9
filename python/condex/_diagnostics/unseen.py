"""Columns whose labels a model mostly does not know."""

from typing import Any, NamedTuple

from condex._diagnostics.features import native_model
from condex._input.source import column_names
from condex._typing import TableLike


class Unseen(NamedTuple):
    name: str
    # Of the rows that have a label.
    share: float
    example: str


def find_unseen(model: Any, X: TableLike) -> list[Unseen]:
    native = native_model(model)
    if native is None:
        return []
    names = column_names(native.feature_names, native.n_features)
    return [Unseen(names[j], share, label) for j, share, label in native._reader.mostly_unseen(X)]
