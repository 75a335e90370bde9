"""A table's columns as numbers or category codes, and their bins."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from condex._core import Form
from condex._diagnostics.calendar import calendar_parts
from condex._input.columns import Column, Text, as_dates
from condex._input.source import Source, alignment, column_names
from condex._input.tables import open_table
from condex._model import Model
from condex._typing import Array, Floats, TableLike

_DATES = (Form.naive_date, Form.aware_date)


@dataclass(frozen=True)
class Feature:
    name: str
    # Numbers, or positions in `levels`. NaN is missing.
    values: Array
    levels: list[str] | None = None
    is_date: bool = False

    def show(self, value: float) -> str:
        if self.is_date:
            return str(np.datetime_as_string(np.datetime64(int(value), "s"), unit="auto"))
        return f"{value:.12g}"


@dataclass(frozen=True)
class Bins:
    """Each row's bin. The last bin, which may be empty, holds the missing values."""

    feature: Feature
    codes: Array
    # Of numbers: bin b holds those above edges[b - 1], up to and including edges[b].
    edges: Floats
    labels: list[str]

    def span(self, first: int, last: int) -> str:
        """The condition that a number is in one of these bins or between them."""
        name, show = self.feature.name, self.feature.show
        if last == len(self.edges):
            return f"{name} > {show(self.edges[first - 1])}" if first else f"{name} is not missing"
        upper = f"{name} <= {show(self.edges[last])}"
        return f"{show(self.edges[first - 1])} < {upper}" if first else upper


def native_model(model: Any) -> Model | None:
    """The condex Model that `model` is or holds."""
    inner = getattr(model, "model_", model)
    return inner if isinstance(inner, Model) else None


class Features:
    """The columns of X, read one at a time so that a sparse table is never made dense.

    Those that a condex `model` treats as categories are categories here. Iteration ends with the
    calendar parts of the dates, named like "sold.weekday".
    """

    def __init__(self, X: TableLike, model: Any = None) -> None:
        self.source = source = open_table(X)
        if source.rows < 2 or source.width == 0:
            raise ValueError(
                f"X needs at least 2 rows and 1 column, but has shape {(source.rows, source.width)}"
            )
        self._names = column_names(source.names, source.width)
        if len(set(self._names)) < source.width:
            raise ValueError("X has columns with the same name")
        self._categories = _model_categories(model, source)

    def __len__(self) -> int:
        return self.source.width + len(self._calendar)

    def __iter__(self) -> Iterator[Feature]:
        yield from (self[j] for j in range(self.source.width))
        yield from self._calendar

    @cached_property
    def _calendar(self) -> list[Feature]:
        if self.source.matrix is not None:
            return []
        return [
            Feature(f"{name}.{part.name}", values, part.levels)
            for j, name in enumerate(self._names)
            if self[j].is_date
            for part, values in calendar_parts(self.source, j)
            if f"{name}.{part.name}" not in self._names
        ]

    def __getitem__(self, j: int) -> Feature:
        column = self.source.column(j, self.source.describe(j))
        return _feature(self._names[j], column, column.declared or j in self._categories)


def _model_categories(model: Any, source: Source) -> set[int]:
    native = native_model(model)
    if native is None:
        return set()
    order = alignment(native._core.schema.names, source.names)
    return {j if order is None else order[j] for j in native._core.schema.levels}


def _feature(name: str, column: Column, is_category: bool) -> Feature:
    column = column if is_category else as_dates(column) or column
    values = column.values
    if isinstance(values, Text):
        levels = list(dict.fromkeys([*map(str, chain(*column.orders)), *sorted(values.dictionary)]))
        code_of = {level: code for code, level in enumerate(levels)}
        codes = np.array([*map(code_of.get, values.dictionary), np.nan])
        return Feature(name, codes[values.positions], levels)
    if not is_category:
        return Feature(name, values, is_date=not column.forms.isdisjoint(_DATES))
    numbers = np.unique(values[~np.isnan(values)])
    codes = np.where(np.isnan(values), np.nan, np.searchsorted(numbers, values))
    return Feature(name, codes, [f"{number:.16g}" for number in numbers])


def bin_feature(feature: Feature, max_bins: int) -> Bins:
    """Up to `max_bins` bins, fewer than 255: of about equal counts, or of the commonest levels."""
    values = np.ascontiguousarray(feature.values, np.float64)
    missing, codes = np.isnan(values), np.zeros(len(values), np.uint8)
    if feature.levels is None:
        edges = _edges(np.sort(values[np.isfinite(values)]), max_bins, feature.is_date)
        for edge in edges:  # With so few, this is quicker than a binary search.
            codes += (values > edge).view(np.uint8)
        labels = [f"<= {feature.show(edge)}" for edge in edges]
        labels.append(f"> {feature.show(edges[-1])}" if len(edges) else "present")
    else:
        levels = values[~missing].astype(np.intp)
        counts = np.bincount(levels, minlength=len(feature.levels))
        kept = np.sort(np.argsort(-counts, kind="stable")[: max_bins - 1])
        bin_of = np.full(len(counts), len(kept))
        bin_of[kept] = np.arange(len(kept))
        edges, codes[~missing] = np.empty(0), bin_of[levels]
        labels = [*(feature.levels[level] for level in kept), "(other)"]
    codes[missing] = len(labels)
    return Bins(feature, codes, edges, [*labels, "(missing)"])


def _edges(ordered: Floats, max_bins: int, are_dates: bool) -> Floats:
    """Cuts between distinct values, each as short in writing as its neighbourhood allows."""
    distinct = np.r_[ordered[:1], ordered[1:][ordered[1:] > ordered[:-1]]]
    if len(distinct) <= max_bins:
        below = distinct[:-1]
        above = distinct[1:]
    else:
        places = np.arange(1, max_bins) * len(ordered) // max_bins
        below = ordered[places - 1]
        next_distinct = np.searchsorted(distinct, below, side="right").clip(max=len(distinct) - 1)
        above = np.maximum(distinct[next_distinct], ordered[places + len(ordered) // max_bins // 4])
    roundest = _roundest_date if are_dates else _roundest
    return np.unique([roundest(low, high) for low, high in zip(below, above, strict=True)])


def _roundest_date(low: float, high: float) -> float:
    """The first whole day, or else hour or minute, in [low, high); or else `low`."""
    starts = (-(-low // seconds) * seconds for seconds in (86400, 3600, 60))
    return next((start for start in starts if start < high), low)


def _roundest(low: float, high: float) -> float:
    """A number with few digits in [low, high), or `low` if that is empty."""
    for digits in range(1, 13):
        for near in (low, low / 2 + high / 2):
            if low <= (rounded := float(f"{near:.{digits}g}")) < high:
                return rounded
    return low
