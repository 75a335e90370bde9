"""What a learner is, and how one is fitted on folds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from condex import _core
from condex._fit.callbacks import Callback
from condex._fit.resampling import Fold, Resampling
from condex._fit.sample import Sample
from condex._typing import Floats

# From targets, raw scores and weights to a number that is higher for a better fit.
type Scoring = Callable[[Floats, Floats, Floats | None], float]


@dataclass(frozen=True)
class Problem:
    """What all the learners in one call of `fit` share."""

    head: _core.Head
    resampling: Resampling
    jobs: int
    callback: Callback | None = None
    scoring: Scoring | None = None
    # A learner that is part of several candidates is fitted once.
    cross_fits: dict[tuple[Learner, Sample], CrossFit | None] = field(default_factory=dict)

    def scores(self, model: _core.Model, sample: Sample) -> Floats:
        """Raw scores, offsets included, on the sample's rows."""
        return _core.scores_on(model, sample.data, self.jobs)

    def scorer(self, folds: Sequence[Fold]) -> Callable[[Floats], float] | None:
        """The user's score of the folds' held-out rows, from their raw scores one after another."""
        if (scoring := self.scoring) is None:
            return None
        samples = [fold.held_out for fold in folds]
        ends = np.cumsum([len(sample.rows) for sample in samples])

        def whole(parts: Sequence[Floats]) -> Floats:
            return np.concatenate(list(map(Sample.whole, samples, parts, strict=True)))

        targets = whole([sample.targets[sample.rows] for sample in samples])
        weights = whole([sample.own_weights() for sample in samples])
        outputs, uneven = samples[0].loss.outputs, weights if np.ptp(weights) else None
        return lambda f: scoring(
            targets, whole(np.split(f.reshape(-1, outputs), ends[:-1])), uneven
        )


@dataclass(frozen=True, eq=False)
class Fit:
    model: _core.Model
    # The learner with what this fit chose, which then need not choose it again.
    settled: Learner
    # The training rows and their scores, where a learner that follows cannot tell them from the
    # model: a row's target statistics left out its own target, or outliers were weighted down.
    training_scores: tuple[Sample, Floats] | None


class Learner(ABC):
    # A model of this share of the rows, drawn at random, is not worth fitting again on all.
    enough_share = 0.85

    @abstractmethod
    def fit(self, sample: Sample, problem: Problem) -> Fit:
        """Whatever it tunes, it tunes on folds of `sample` from the problem's resampling."""

    def fit_folds(self, sample: Sample, folds: Sequence[Fold], problem: Problem) -> Iterator[Fit]:
        """A fit for each fold's training rows, made only when it is asked for."""
        learner = self
        for fold in folds:
            yield (fit := learner.fit(fold.train, problem))
            learner = fit.settled

    def suffices(self, fold: Fold, sample: Sample, problem: Problem) -> bool:
        """Whether the fold's model may stand for that of the whole sample."""
        share = 1 if problem.resampling.splits else self.enough_share
        return len(fold.train) >= share * len(sample)


@dataclass(eq=False)
class CrossFit(Learner):
    """A learner's fits on folds. As a learner itself, it fits the folds' whole sample, once."""

    fits: list[Fit]
    # Raw scores on each fold's held-out rows.
    scores: list[Floats]
    whole: Fit | None

    def fit(self, sample: Sample, problem: Problem) -> Fit:
        self.whole = self.whole or self.fits[-1].settled.fit(sample, problem)
        return self.whole


def cross_fit(
    learner: Learner,
    sample: Sample,
    folds: Sequence[Fold],
    problem: Problem,
    promising: Callable[[Floats], bool] | None = None,
) -> CrossFit | None:
    """None if the first fold's held-out scores were not `promising`, here or in an earlier call."""
    if (learner, sample) not in problem.cross_fits:
        fits, scores = list[Fit](), list[Floats]()
        for fold, fit in zip(folds, learner.fit_folds(sample, folds, problem), strict=False):
            scores.append(problem.scores(fit.model, fold.held_out))
            if not fits and promising and not promising(scores[0]):
                break
            fits.append(fit)
        whole = fits[0] if fits and learner.suffices(folds[0], sample, problem) else None
        problem.cross_fits[learner, sample] = CrossFit(fits, scores, whole) if fits else None
    return problem.cross_fits[learner, sample]


class Constant(Learner):
    """The best prediction that ignores X."""

    def fit(self, sample: Sample, problem: Problem) -> Fit:
        intercept = _core.best_constant(sample.data, problem.jobs)
        return Fit(_core.Model.constant(sample.schema, problem.head, intercept), self, None)


def regression_head(loss: _core.Objective, needs_offset: bool = False) -> _core.Head:
    return _core.Head(loss, _core.Labels.of_numbers([], "f"), False, needs_offset)


def shifted(model: _core.Model, shift: Floats) -> _core.Model:
    return model.with_intercept(model.intercept + shift) if shift.any() else model


def balancing_shift(model: _core.Model, sample: Sample, problem: Problem) -> Floats:
    """Under a log link, what to add to the scores so that predictions total what the targets do.

    Shrinking scores that are logarithms shrinks their mean, and so does any loss but Poisson's.
    """
    if model.head.link != _core.Link.log:
        return np.zeros(model.outputs)
    offsets = sample.scattered(problem.scores(model, sample))
    poisson = _core.Objective.regression("poisson", model.outputs)
    return _core.best_constant(replace(sample, loss=poisson, offsets=offsets).data, problem.jobs)
