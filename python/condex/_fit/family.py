"""Chooses the family of a target's distributions: its support, point masses and limits."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._typing import Array, Floats

# Widths stay above this share of the targets' size, where rounding would swamp them.
_RESOLUTION = 1e-12
# A mean may come this much nearer to a bound than that of any held-out row.
_NEARER = 1e-3
# Means are believed from this share of the average distance to a bound, however poor they are.
_MAX_MARGIN = 0.1
# Targets that are all below this are too far from 1 to feel that bound.
_MIN_SHARE = 0.01
# The guard component's width, in residual standard deviations and at most on a log or probit scale.
_GUARD_WIDTH, _MAX_GUARD_WIDTH = 2.0, 1.0


class Outcomes(NamedTuple):
    """Targets, beside the means of models that were not trained on them."""

    means: Floats
    exposures: Floats
    targets: Floats
    # False where the target is only a lower bound.
    events: Array
    weights: Floats

    def select(self, rows: Array) -> Outcomes:
        return Outcomes(*(values[rows] for values in self))


def support_of(
    lowest: float, highest: float, *, whole: bool, scaled: bool, moved: bool, allows_zero: bool
) -> _core.Support:
    """From the sign of the targets between these extremes, and from what the model does.

    Targets that are `scaled`, by an exposure or a log link, are not shares. Those that are `moved`
    by an offset have no bounds. `allows_zero` says that a count can be zero, even if none was.
    """
    negated = bool(lowest < 0 and highest <= 0)
    nearest, farthest = (-highest, -lowest) if negated else (lowest, highest)
    if moved or nearest < 0 or farthest == 0:
        return _core.Support(_core.Domain.real, False, whole, False, False)
    if max(nearest, _MIN_SHARE) < farthest <= 1 and not scaled:
        return _core.Support(_core.Domain.share, negated, False, nearest == 0, farthest == 1)
    has_zero = nearest == 0 or (whole and allows_zero)
    return _core.Support(_core.Domain.positive, negated, whole, has_zero, False)


def family_of(support: _core.Support, rows: Outcomes, accumulates: bool) -> _core.Family:
    """With one component."""
    family = _core.Family(support, accumulates)
    sign = -1 if support.negated else 1
    rates, seen = sign * rows.means / rows.exposures, sign * rows.targets / rows.exposures
    family.min_width = _RESOLUTION
    if support.domain == _core.Domain.real:
        family.min_width *= float(np.abs(rows.targets).max()) or 1
    else:
        bound = 1 if support.whole and not support.has_zero else 0
        family.min_rate = bound + _margin(rates - bound, seen - bound)
    if support.domain == _core.Domain.share:
        family.max_rate = max(1 - _margin(1 - rates, 1 - seen), family.min_rate)
    family.guard_weight = 1 / (np.count_nonzero(_are_continuous(support, rows)) + 2)
    family.guard_width = _GUARD_WIDTH * latent_spread(family, rows)
    if support.domain != _core.Domain.real:
        family.guard_width = min(family.guard_width, _MAX_GUARD_WIDTH)
    return family


def believed_means(family: _core.Family, rows: Outcomes) -> Floats:
    """Within the family's limits, and mirrored if its support is."""
    rates = (-1 if family.support.negated else 1) * rows.means / rows.exposures
    means: Floats = np.clip(rates, family.min_rate, family.max_rate) * rows.exposures
    return means


def latent_spread(family: _core.Family, rows: Outcomes) -> float:
    """Roughly the standard deviation of the residuals on the family's latent scale."""
    support, errors = family.support, (rows.targets - rows.means) / np.sqrt(rows.exposures)
    if support.domain != _core.Domain.real:
        if np.count_nonzero(inside := _are_continuous(support, rows)) < 2:
            return 1.0
        rows = rows.select(inside)
        sizes, means = np.abs(rows.targets), believed_means(family, rows)
        errors = np.log(sizes) - np.log(means)
        if support.domain == _core.Domain.share:
            # A difference of logits, scaled to one of probits.
            errors += np.log1p(-means) - np.log1p(-sizes)
            errors /= 4 * NormalDist().pdf(0)
        if support.has_zero:
            errors -= np.median(errors)
    largest = float(np.abs(errors).max()) or 1
    spread = largest * math.sqrt(np.average(np.square(errors / largest), weights=rows.weights))
    return max(spread, family.min_width)


def _are_continuous(support: _core.Support, rows: Outcomes) -> Array:
    """Whether each target is off the bounds of the support."""
    on_zero = (rows.targets == 0) & (support.domain != _core.Domain.real)
    inside: Array = ~on_zero & ~((np.abs(rows.targets) == 1) & support.has_one)
    return inside


def _margin(predicted: Floats, seen: Floats) -> float:
    """The least distance from a bound at which a mean is believed. Both are distances from it.

    If means cross the bound, all those up to the margin are replaced by it, so it is the first
    that is as large as the average outcome of those rows.
    """
    if predicted.min() > 0:
        return float(predicted.min()) * _NEARER
    order = np.argsort(predicted, kind="stable")
    # One average row is counted in, since the lowest rows may all be on the bound.
    averages = (np.cumsum(seen[order]) + seen.mean()) / np.arange(2, len(order) + 2)
    margin = averages[np.argmax(np.r_[predicted[order][1:], np.inf] >= averages)]
    return float(min(margin, _MAX_MARGIN * seen.mean())) or _RESOLUTION
