"""Learns the distribution of held-out residuals, given the row and its predicted mean."""

import math
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._fit.kernel import Kernel, KernelFit
from condex._fit.learner import Problem
from condex._fit.resampling import Resampling
from condex._fit.sample import Sample
from condex._typing import Floats, Indices

# The knots are the residuals' quantiles at these levels, which crowd towards the tails.
_KNOT_LEVELS = [NormalDist().cdf(t) for t in np.linspace(-2.6, 2.6, 80)]
_MAX_LANDMARKS = 400
# With fewer rows, in all or for each column, a learnt metric would fit the noise and narrow the
# distribution.
_ROWS_TO_LEARN_METRIC = 1500
_ROWS_PER_LEARNT_SCALE = 20
_FOLDS = 3
_ENOUGH_CALIBRATION_ROWS = 1200
_MAX_CALIBRATION_VALUES = 4096
# Added to each absolute residual, as a share of their median: the gamma loss cannot take zero.
_SCALE_FLOOR = 0.03
# In units of the mean absolute residual.
_MIN_TAIL = 1e-9
_MAX_TAIL = 10.0
_BLOCK_CELLS = 2**20


class Residuals(NamedTuple):
    """Rows with means from models that were not trained on them."""

    # Coded rows, with the mean as a last column.
    inputs: Floats
    targets: Floats
    weights: Floats

    @classmethod
    def of(cls, samples: list[Sample], scores: Floats) -> Residuals:
        """`scores` are those of the samples' rows, one sample after another."""
        # The rows are read into one array and copied into another.
        needed = 16.0 * len(scores) * samples[0].schema.width
        _core.require_memory(needed, "a distribution's dense rows", "use fewer columns")
        means = np.exp(scores) if samples[0].loss.link == _core.Link.log else scores
        return cls(
            np.column_stack([np.vstack([_core.coded_rows(s.data) for s in samples]), means]),
            np.concatenate([s.targets.ravel()[s.rows] for s in samples]),
            np.concatenate([s.own_weights() for s in samples]),
        )

    def select(self, rows: Indices) -> Residuals:
        return Residuals(self.inputs[rows], self.targets[rows], self.weights[rows])


class _Stage(NamedTuple):
    scale: _core.Model
    cdf: _core.Model
    shape: _core.ResidualShape


class SecondStage:
    """Fits the models of scale and CDF, and calibrates them on rows that they did not see."""

    def __init__(
        self, sample: Sample, residuals: Residuals, groups: Indices | None, problem: Problem
    ) -> None:
        """`groups` numbers the rows that must be held out together, if there are such."""
        design = _core.DesignOptions()
        design.most_landmarks, design.ignores_drift = _MAX_LANDMARKS, True
        rows, width = residuals.inputs.shape
        self.learns_metric = rows >= max(_ROWS_TO_LEARN_METRIC, _ROWS_PER_LEARNT_SCALE * width)
        if not self.learns_metric:
            design.use_median_scale()
        # Each model's penalty times its rows. Under one metric, the first fit's serves the rest.
        self.total_penalties: dict[str, float] = {}
        seed = problem.resampling.seed
        self.kernel = Kernel(design, _core.NewtonOptions(seed=seed), shared_units=True)
        self.residuals = residuals
        self.support = _support(sample.targets[sample.rows])
        table = _core.Table.dense(residuals.inputs)
        names = [*sample.schema.names, "predicted mean"] if sample.schema.names else []
        schema = _core.Schema(table, names, list(sample.schema.levels))
        rest = Sample(table, schema, _core.Objective.regression("squared_error"), residuals.targets)
        resampling = Resampling.of(None, groups, residuals.inputs, rest, seed)
        self.problem = replace(problem, resampling=resampling, scoring=None)
        rest = replace(rest, statistic_folds=resampling.statistic_folds(rest, groups))
        self.sample = rest.weighted(residuals.weights)

    def attach_to(self, mean: _core.Model, validation: Residuals | None) -> _core.Model:
        stage = self._fit(self.sample)
        trials = [(stage, validation)] if validation is not None else self._cross_fit()
        outlyingness = np.concatenate([self._outlyingness(*trial) for trial in trials])
        weights = np.concatenate([rows.weights for _, rows in trials])
        # Equal steps of weight, so that the model need not keep the weights.
        count = min(len(weights), _MAX_CALIBRATION_VALUES)
        steps = (np.arange(count) + 0.5) / count
        calibration = np.quantile(outlyingness, steps, weights=weights, method="inverted_cdf")
        return _core.with_distribution(mean, *stage, calibration.tolist())

    def _cross_fit(self) -> list[tuple[_Stage, Residuals]]:
        resampling = self.problem.resampling
        rows = len(self.sample) if resampling.splits else _ENOUGH_CALIBRATION_ROWS
        folds = resampling.folds(self.sample, rows, parts=_FOLDS)
        return [(self._fit(train), self.residuals.select(held.rows)) for train, held in folds]

    def _fit(self, rows: Sample) -> _Stage:
        inputs, targets, weights = self.residuals.select(rows.rows)
        errors = targets - inputs[:, -1]
        sizes = np.abs(errors)
        # A lone outlier is no evidence of a wide distribution around it.
        sizes = np.minimum(sizes, 3 * np.quantile(sizes, 0.99, method="lower"))
        usual = np.median(sizes) or sizes.mean() or _MIN_TAIL * (np.abs(targets).max() or 1)
        scale = self._regress(
            "scale", rows, _core.Objective.regression("gamma"), sizes + _SCALE_FLOOR * usual
        )
        z = np.copysign(sizes, errors) / np.exp(scale.summary.scores[:, 0])
        knots = np.unique(np.quantile(z, _KNOT_LEVELS, weights=weights, method="inverted_cdf"))
        tails = _tail_length(knots[0] - z), _tail_length(z - knots[-1])
        # A target on a bound stands for all the values beyond it, whose mass the bound collects.
        lowest, highest = self.support
        censored = np.select([targets == lowest, targets == highest], [-np.inf, np.inf], z)
        loss = _core.Objective.regression("squared_error", len(knots))
        cdf = self._regress("cdf", rows, loss, (censored[:, None] <= knots).astype(np.float64))
        return _Stage(
            scale.model, cdf.model, _core.ResidualShape(knots.tolist(), *tails, *self.support)
        )

    def _regress(self, name: str, rows: Sample, loss: _core.Objective, values: Floats) -> KernelFit:
        targets = np.ones((rows.table.rows, *values.shape[1:]))  # The other rows are not read.
        targets[rows.rows] = values
        head = _core.Head(loss, _core.Labels.of_numbers([], "f"), False, False)
        total = None if self.learns_metric else self.total_penalties.get(name)
        kernel = replace(
            self.kernel, penalty=total and total / len(rows), keeps_scores=name == "scale"
        )
        fit = kernel.fit(
            replace(rows, loss=loss, targets=targets), replace(self.problem, head=head)
        )
        self.total_penalties.setdefault(name, fit.summary.penalty * len(rows))
        return fit

    def _outlyingness(self, stage: _Stage, rows: Residuals) -> list[float]:
        table, jobs = _core.Table.dense(rows.inputs), self.problem.jobs
        scales = stage.scale.predict(table, None, _core.Output.prediction, jobs)
        levels = stage.cdf.predict(table, None, _core.Output.prediction, jobs)
        return stage.shape.outlyingness(rows.inputs[:, -1], scales, levels, rows.targets)


def refuse_infinity(sample: Sample) -> None:
    """Trees take infinite inputs, so without this a fit could fail only after its first stage."""
    rows, names = sample.rows, sample.schema.names
    for block in np.array_split(rows, math.ceil(len(rows) * sample.schema.width / _BLOCK_CELLS)):
        if infinite := np.nonzero(np.isinf(_core.coded_rows(sample.select(block).data)))[
            1
        ].tolist():
            column = names[infinite[0]] if names else infinite[0]
            raise ValueError(
                f"column {column!r} contains infinity, which a distribution cannot use; "
                "replace it with a finite number, or with NaN for missing"
            )


def _tail_length(distances: Floats) -> float:
    """The mean of an exponential with the median of the positive distances."""
    beyond = distances[distances > 0]
    if beyond.size == 0:
        return _MIN_TAIL
    return min(float(np.median(beyond)) / math.log(2), _MAX_TAIL)


def _support(targets: Floats) -> tuple[float, float]:
    """Targets of one sign keep it, and shares stay within 0 and 1.

    A bound that no target reaches moves halfway to the nearest, so that no mass sits on it.
    """
    lowest, highest = float(targets.min()), float(targets.max())
    if lowest >= 0:
        return lowest / 2, (1 + highest) / 2 if highest <= 1 else np.inf
    return -np.inf, highest / 2 if highest <= 0 else np.inf
