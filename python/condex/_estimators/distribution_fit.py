"""Learns the distribution of held-out residuals, given the row and its predicted mean."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._estimators.problem import Sample
from condex._estimators.progress import Progress
from condex._typing import Floats, Indices

# The knots are the residuals' quantiles at these levels, which crowd towards the tails.
_KNOT_LEVELS = [NormalDist().cdf(t) for t in np.linspace(-2.6, 2.6, 80)]
_MOST_LANDMARKS = 400
_FOLDS = 5
# Added to each absolute residual, as a share of their mean, since the gamma loss cannot take zero.
_SCALE_FLOOR = 0.02
_LEAST_TAIL = 1e-9


class HeldOut(NamedTuple):
    """Rows of a sample, and means for them from models that were not trained on them."""

    positions: Indices
    means: Floats
    # The user's split that held each row out, if there were such splits.
    groups: Indices | None


@dataclass(frozen=True)
class SecondStage:
    """Fits kernel models on coded rows with the mean after them."""

    seed: int
    jobs: int
    progress: Progress | None

    def fit(
        self, mean: _core.Model, sample: Sample, held_out: HeldOut, validation: Sample | None
    ) -> _core.Model:
        rows, means = held_out.positions, held_out.means
        inputs = _inputs(sample.dataset(rows), means)
        schema = _core.Schema(inputs, [], list(sample.schema.levels))
        targets = sample.targets.ravel()[rows]
        weights = None if sample.weights is None else sample.weights[rows]

        def regress(loss: _core.Loss, values: Floats) -> tuple[_core.Model, Floats]:
            return self._regress(Sample(inputs, schema, loss, values, weights), held_out.groups)

        sizes = np.abs(targets - means)
        floor = _SCALE_FLOOR * sizes.mean() or _LEAST_TAIL * (np.abs(targets).max() or 1)
        scale, log_scales = regress(_core.Loss.regression("gamma"), sizes + floor)
        scales = np.exp(log_scales[:, 0])
        z = (targets - means) / scales
        knots = np.unique(np.quantile(z, _KNOT_LEVELS, weights=weights, method="inverted_cdf"))
        indicators = (z[:, None] <= knots).astype(np.float64)
        cdf, levels = regress(_core.Loss.regression("squared_error", len(knots)), indicators)
        shape = _core.ResidualShape(
            knots.tolist(),
            _mean_excess(knots[0] - z),
            _mean_excess(z - knots[-1]),
            *_support(sample.targets[sample.dataset().positions()]),
        )

        if validation is not None:
            data = validation.dataset()
            means = means_from_scores(mean, _core.scores_on(mean, data, self.jobs))
            inputs, targets = _inputs(data, means), validation.targets.ravel()[data.positions()]
            weights = None if validation.weights is None else validation.weights[data.positions()]
            scales, levels = (
                part.predict(inputs, None, _core.Output.prediction, self.jobs)
                for part in (scale, cdf)
            )
        outlyingness = shape.outlyingness(means, scales, levels, targets)
        # Equal steps of weight, so that the model need not keep the weights.
        count = min(len(targets), 4096)
        steps = (np.arange(count) + 0.5) / count
        calibration = np.quantile(outlyingness, steps, weights=weights, method="inverted_cdf")
        return _core.with_distribution(mean, scale, cdf, shape, calibration.tolist())

    def _regress(self, sample: Sample, groups: Indices | None) -> tuple[_core.Model, Floats]:
        """A model of all the rows, and each row's scores from a solve that left it out."""
        data = sample.dataset()
        if groups is None:
            folds = _core.random_folds(data, _FOLDS, _FOLDS, self.seed)
        else:
            folds = [
                (np.flatnonzero(groups != g), np.flatnonzero(groups == g))
                for g in np.unique(groups)
            ]
        splits = [_core.Split(*map(sample.dataset, fold)) for fold in folds]
        design = _core.DesignOptions()
        design.most_landmarks = _MOST_LANDMARKS
        head = _core.Head(sample.loss, _core.Labels.of_numbers([], "f"), False, False)
        newton = _core.NewtonOptions(seed=self.seed)
        fit = _core.fit_kernel(
            data, [] if groups is None else splits, head, design, newton, None,
            self.jobs, self.progress, splits,
        )  # fmt: skip
        assert fit is not None
        scores = np.empty((len(data), sample.loss.outputs))
        for (_, rows), (_, held_out_scores) in zip(folds, fit.auditioned, strict=True):
            scores[rows] = held_out_scores
        return fit.model, scores


def means_from_scores(model: _core.Model, scores: Floats) -> Floats:
    return np.exp(scores[:, 0]) if model.head.link == _core.Link.log else scores[:, 0]


def _inputs(data: _core.Dataset, means: Floats) -> _core.Table:
    return _core.Table.dense(np.column_stack([_core.coded_rows(data), means]))


def _mean_excess(distances: Floats) -> float:
    beyond = distances[distances > 0]
    return float(beyond.mean()) if beyond.size else _LEAST_TAIL


def _support(targets: Floats) -> tuple[float, float]:
    """Targets that all have one sign keep it, and shares stay between 0 and 1."""
    lowest, highest = targets.min(), targets.max()
    if lowest >= 0:
        return 0.0, 1.0 if highest <= 1 else np.inf
    return -np.inf, 0.0 if highest <= 0 else np.inf
