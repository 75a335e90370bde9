"""Finds the box of feature values in which errors are largest.

A search over many boxes always finds something. So it sees only a random half of the rows, and its
one answer is reported only if the other half confirms it.
"""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from condex._diagnostics.features import Bins, Features, bin_feature
from condex._diagnostics.outcomes import Outcomes
from condex._diagnostics.regions import Region, summarize
from condex._diagnostics.significance import chance_of_mean
from condex._typing import Array, Floats

_BINS = 64
_MAX_CONDITIONS = 3
_MIN_ROWS = 5  # In the searched half.
_MAX_SEARCHED_ROWS = 100_000
_MAX_SEARCHED_FEATURES = 100
# What a further condition must add to the squared z-score: about the most that chance adds.
_MIN_GAIN = 12.0
_FALSE_ALARMS = 0.02
_MIN_ERROR_RATIO = 1.2


class _Condition(NamedTuple):
    score: float
    # Which of a feature's bins are inside.
    inside: Array


def find_worst_region(features: Features, outcomes: Outcomes) -> Region | None:
    counted = outcomes.weights > 0
    errors: Floats = np.where(counted, outcomes.row_errors(), 0)
    if errors.max() < 1e-3:  # Only rounding.
        return None
    # Capped, so that no single outlier decides.
    positive: Floats = errors[errors > 0]
    cap = float(np.quantile(positive, 0.99))
    capped: Floats = np.minimum(errors, cap)
    order = np.random.default_rng(0).permutation(np.flatnonzero(counted))
    searched, held_out = np.split(order, [min(len(order) // 2, _MAX_SEARCHED_ROWS)])
    search = _Search((bin_feature(feature, _BINS) for feature in features), capped, searched)
    box, binned = search.run(), search.binned
    if not box:
        return None
    mask = np.all([inside[binned[j].codes] for j, inside in box.items()], axis=0)
    confirming = capped[held_out[mask[held_out]]]
    if (
        len(confirming) == 0
        or chance_of_mean(capped[held_out], len(confirming), confirming.mean()) > _FALSE_ALARMS
        or errors[mask & counted].mean() < _MIN_ERROR_RATIO * errors[~mask & counted].mean()
    ):
        return None
    name = " and ".join(_describe(binned[j], inside) for j, inside in box.items())
    return summarize(name, mask, outcomes)


class _Search:
    """Maximizes the squared z-score of a box's mean error, one feature at a time."""

    def __init__(self, binned: Iterable[Bins], errors: Floats, rows: Array) -> None:
        self._rows = rows
        self._excess = (errors[rows] - errors[rows].mean()) / (errors[rows].std() or 1)
        # Of a wide table, only the features that score best alone.
        everywhere = self._rows_in({})
        self.binned = heapq.nlargest(
            _MAX_SEARCHED_FEATURES, binned, key=lambda bins: self._best(bins, everywhere).score
        )

    def run(self) -> dict[int, Array]:
        box: dict[int, Array] = {}
        score = 0.0
        while len(box) < min(_MAX_CONDITIONS, len(self.binned)):
            rows = self._rows_in(box)
            options = {
                j: self._best(bins, rows) for j, bins in enumerate(self.binned) if j not in box
            }
            chosen = max(options, key=lambda j: options[j].score)
            if options[chosen].score <= score + (_MIN_GAIN if box else 0):
                break
            box[chosen] = options[chosen].inside
            for j in box:  # A new condition may move the best limits of the earlier ones.
                others = {k: inside for k, inside in box.items() if k != j}
                score, box[j] = self._best(self.binned[j], self._rows_in(others))
        return box

    def _rows_in(self, box: dict[int, Array]) -> Array:
        mask = np.ones(len(self._excess), bool)
        for j, inside in box.items():
            mask &= inside[self.binned[j].codes[self._rows]]
        return np.flatnonzero(mask)

    def _best(self, bins: Bins, rows: Array) -> _Condition:
        """The best run of bins: of numbers in their order, or of levels from the worst down."""
        size, codes = len(bins.labels), bins.codes[self._rows[rows]]
        counts = np.bincount(codes, minlength=size)
        sums = np.bincount(codes, self._excess[rows], size)
        if bins.feature.levels is None:
            order = np.arange(size)
            first, last = np.triu_indices(size - 1)
            first, last = np.append(first, size - 1), np.append(last, size - 1)
        else:
            order = np.argsort(-sums / np.maximum(counts, 1), kind="stable")
            order = order[counts[order] > 0]
            first, last = np.zeros(len(order), np.intp), np.arange(len(order))

        def in_runs(values: Array) -> Array:
            totals: Array = np.append(0, values[order].cumsum())
            return np.asarray(totals[last + 1] - totals[first])

        inside, excess = in_runs(counts), in_runs(sums)
        variances = inside * (1 - inside / len(self._excess))
        allowed = (inside >= _MIN_ROWS) & (variances > 0) & (excess > 0)
        scores = np.divide(excess**2, variances, out=np.zeros(len(excess)), where=allowed)
        best = scores.argmax()
        return _Condition(
            scores[best], np.isin(np.arange(size), order[first[best] : last[best] + 1])
        )


def _describe(bins: Bins, inside: Array) -> str:
    chosen, name = np.flatnonzero(inside), bins.feature.name
    if chosen[0] == len(inside) - 1:
        return f"{name} is missing"
    if bins.feature.levels is None:
        return bins.span(int(chosen[0]), int(chosen[-1]))
    labels = [bins.labels[b] for b in chosen]
    return f"{name} is {labels[0]}" if len(labels) == 1 else f"{name} in {{{', '.join(labels)}}}"
