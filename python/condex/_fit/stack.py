"""One learner on what another leaves unexplained."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from condex import _core
from condex._fit.learner import Fit, Learner, Problem, cross_fit
from condex._fit.resampling import Fold
from condex._fit.sample import Sample


@dataclass(eq=False)
class Stack(Learner):
    """The second learner takes the first one's scores as its offsets."""

    first: Learner
    second: Learner

    def __post_init__(self) -> None:
        self.enough_share = max(self.first.enough_share, self.second.enough_share)

    def fit(self, sample: Sample, problem: Problem) -> Fit:
        base = self.first.fit(sample, problem)
        top = self.second.fit(_after(base, sample, problem), problem)
        return _sum(base, top, base.settled)

    def fit_folds(self, sample: Sample, folds: Sequence[Fold], problem: Problem) -> Iterator[Fit]:
        if (bases := cross_fit(self.first, sample, folds, problem)) is None:
            return
        rests = [
            Fold(_after(base, train, problem), _after(base, held_out, problem))
            for base, (train, held_out) in zip(bases.fits, folds, strict=True)
        ]
        for base, top in zip(
            bases.fits, self.second.fit_folds(sample, rests, problem), strict=True
        ):
            yield _sum(base, top, bases)


def _after(base: Fit, sample: Sample, problem: Problem) -> Sample:
    """The sample with the base's scores as its offsets, and on its training rows its weights."""
    if not base.model.term_count and not base.model.intercept.any():
        return sample
    offsets, unknown = np.zeros((sample.table.rows, sample.loss.outputs)), sample
    weights = sample.weights
    if (
        base.training_scores is not None
        and (trained := base.training_scores[0]).table is sample.table
    ):
        offsets[trained.rows] = base.training_scores[1]
        unknown = sample.select(np.setdiff1d(sample.rows, trained.rows, assume_unique=True))
        weights = weights if len(unknown) else trained.weights
    offsets[unknown.rows] = problem.scores(base.model, unknown)
    validation = sample.validation and _after(base, sample.validation, problem)
    return replace(sample, weights=weights, offsets=offsets, validation=validation)


def _sum(base: Fit, top: Fit, settled_base: Learner) -> Fit:
    model = _core.Model.combine([top.model, base.model], np.ones(2), top.model.head)
    return Fit(model, Stack(settled_base, top.settled), top.training_scores)
