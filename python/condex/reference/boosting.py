"""Histogram gradient boosting with one output, in plain NumPy and with unrounded gradients."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from condex._typing import Array, Floats, Indices
from condex.reference.losses import LOSSES

_MIN_CURVATURE = 1e-3


@dataclass
class Node:
    """A leaf, or a split whose children are nodes `left` and `left + 1`."""

    feature: int = -1
    left: int = 0
    missing_left: bool = False
    threshold: float = 0.0
    value: float = 0.0


@dataclass
class BoostedModel:
    intercept: float
    trees: list[list[Node]] = field(default_factory=list)

    def scores(self, X: Floats) -> Floats:
        """Each row's raw score: its prediction, log mean or logit."""
        total = np.full(len(X), self.intercept)
        for tree in self.trees:
            rows = {0: np.arange(len(X))}
            for number, node in enumerate(tree):
                here = rows.pop(number)
                if node.feature < 0:
                    total[here] += node.value
                    continue
                x = X[here, node.feature]
                left = np.where(np.isnan(x), node.missing_left, x <= node.threshold)
                rows[node.left], rows[node.left + 1] = here[left], here[~left]
        return total


class _Split(NamedTuple):
    gain: float
    feature: int
    last_left_bin: int
    missing_left: bool


class _Leaf(NamedTuple):
    rows: Indices
    # Count, gradient and curvature, by feature and bin. The last bin is for missing values.
    histogram: Floats
    split: _Split


def cut_points(x: Floats, max_bins: int) -> Floats:
    """Midpoints between all distinct values, or between those at evenly spaced quantiles."""
    x = x[~np.isnan(x)]
    distinct = np.unique(x)
    middles = distinct[:-1] / 2 + distinct[1:] / 2
    if len(distinct) <= max_bins:
        return middles
    quantiles = np.quantile(x, np.arange(1, max_bins) / max_bins, method="inverted_cdf")
    places = np.unique(np.searchsorted(distinct, quantiles))
    return middles[places[places < len(middles)]]


def _best_constant(loss: str, y: Floats, weights: Floats, quantile: float) -> float:
    if loss == "quantile":
        return float(np.quantile(y, quantile, weights=weights, method="inverted_cdf"))
    return float(LOSSES[loss].link(np.average(y, weights=weights)))


def _tie_width(residuals: Floats, weights: Floats) -> float:
    """A hundredth of the robust standard deviation of the residuals that are not zero."""
    off = residuals != 0
    if not off.any():
        return 1.0
    median = _best_constant("quantile", np.abs(residuals[off]), weights[off], 0.5)
    return 0.01 * median / float(ndtri(0.75))


def _quantile_derivatives(residuals: Floats, quantile: float, tie: float) -> tuple[Floats, Floats]:
    """The gradient fades at a tie, so that trees can tell fitted rows from those beyond them."""
    fade = np.abs(residuals) / (np.abs(residuals) + tie)
    return np.where(residuals < 0, 1 - quantile, -quantile) * fade, np.ones_like(residuals)


def _best_split(histogram: Floats, min_samples_leaf: int, l2: float) -> _Split:
    total = histogram[:, 0].sum(axis=1)[:, None, None, None]
    numbers = histogram[..., :-1].cumsum(axis=2)
    # Axes: the three sums, feature, whether missing values go left, bin.
    left = np.stack([numbers, numbers + histogram[..., -1:]], axis=2)
    right = total - left

    def saving(sums: Floats) -> Array:
        return np.asarray(sums[1] ** 2 / np.maximum(sums[2] + l2, _MIN_CURVATURE))

    smaller = np.minimum(left, right)
    allowed = (smaller[0] >= min_samples_leaf) & (smaller[2] >= _MIN_CURVATURE)
    gains = np.where(allowed, saving(left) + saving(right) - saving(total), 0)
    feature, side, last = (int(i) for i in np.unravel_index(gains.argmax(), gains.shape))
    counts = numbers[0, feature]
    missing_left = bool(side)
    if histogram[0, feature, -1] == 0:
        missing_left = 2 * counts[last] > total[0].item()
    # The threshold lies in the middle of the bins that this leaf leaves empty.
    tied = np.flatnonzero(counts == counts[last])
    middle = tied[-1] if tied[-1] == len(counts) - 1 else (tied[0] + tied[-1]) // 2
    return _Split(float(gains[feature, side, last]), feature, int(middle), bool(missing_left))


def _grow(
    bins: Array, cuts: list[Floats], g: Floats, h: Floats, leaves: int, min_rows: int, l2: float
) -> tuple[list[Node], dict[int, Indices]]:
    """A tree without values, and the rows in each of its leaves. `bins` is features × rows."""
    missing = max(map(len, cuts)) + 1

    def histogram_of(rows: Indices) -> Floats:
        terms = (None, g[rows], h[rows])
        columns = bins[:, rows].astype(np.intp)
        return np.array([[np.bincount(c, term, missing + 1) for c in columns] for term in terms])

    def leaf(rows: Indices, histogram: Floats) -> _Leaf:
        return _Leaf(rows, histogram, _best_split(histogram, min_rows, l2))

    everyone = np.arange(bins.shape[1])
    tree, open_leaves = [Node()], {0: leaf(everyone, histogram_of(everyone))}
    while len(open_leaves) < leaves:
        number = max(open_leaves, key=lambda n: open_leaves[n].split.gain)
        rows, histogram, (gain, feature, last, missing_left) = open_leaves[number]
        if gain <= 1e-12 * np.square(g).sum():
            break
        threshold = cuts[feature][last] if last < len(cuts[feature]) else np.inf
        tree[number] = Node(feature, len(tree), missing_left, threshold)
        column = bins[feature, rows]
        goes_left = np.where(column == missing, missing_left, column <= last)
        left, right = rows[goes_left], rows[~goes_left]
        smaller = histogram_of(min(left, right, key=len))
        on_left = smaller if len(left) <= len(right) else histogram - smaller
        del open_leaves[number]
        open_leaves[len(tree)] = leaf(left, on_left)
        open_leaves[len(tree) + 1] = leaf(right, histogram - on_left)
        tree += [Node(), Node()]
    return tree, {number: found.rows for number, found in open_leaves.items()}


def fit_boosting(
    X: Floats,
    y: Floats,
    sample_weight: Floats | None = None,
    *,
    loss: str = "squared_error",
    quantile: float = 0.5,
    n_estimators: int = 100,
    learning_rate: float = 0.1,
    max_leaf_nodes: int = 31,
    min_samples_leaf: int = 20,
    max_bins: int = 255,
    l2_regularization: float = 0.0,
) -> BoostedModel:
    """Boost under "squared_error", "quantile", "poisson" or "log_loss". X may hold NaN."""
    if loss not in ("squared_error", "quantile", "poisson", "log_loss"):
        raise ValueError(f"the reference does not have the loss {loss!r}")
    y = np.asarray(y, float)
    if sample_weight is not None:
        X, y, sample_weight = (values[sample_weight > 0] for values in (X, y, sample_weight))
    weights = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.mean()
    cuts = [cut_points(x, max_bins) for x in X.T]
    bins = np.array([np.searchsorted(points, x) for points, x in zip(cuts, X.T, strict=True)])
    bins = np.where(np.isnan(X.T), max(map(len, cuts)) + 1, bins)
    bins = bins.astype(np.min_scalar_type(max_bins))
    model = BoostedModel(_best_constant(loss, y, weights, quantile))
    # Poisson's curvature has the units of y, which the penalty must share.
    l2 = l2_regularization * (np.exp(model.intercept) if loss == "poisson" else 1)
    scores = np.full(len(y), model.intercept)
    tie = _tie_width(y - scores, weights)
    for _ in range(n_estimators):
        if loss == "quantile":
            g, h = _quantile_derivatives(y - scores, quantile, tie)
        else:
            g, h = LOSSES[loss].gradients_and_curvatures(y, scores)
        g, h = weights * g, weights * h
        tree, leaves = _grow(bins, cuts, g, h, max_leaf_nodes, min_samples_leaf, l2)
        for number, rows in leaves.items():
            if loss == "quantile":
                step = _best_constant(loss, y[rows] - scores[rows], weights[rows], quantile)
            else:
                step = -g[rows].sum() / (h[rows].sum() + l2)
            tree[number].value = learning_rate * step
            scores[rows] += tree[number].value
        model.trees.append(tree)
    if loss == "poisson":
        model.intercept += np.log((weights @ y) / (weights @ np.exp(scores)))
    return model
