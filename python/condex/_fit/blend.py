"""A weighted sum of any learners, judged on the same held-out rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._fit.learner import CrossFit, Fit, Learner, Problem, cross_fit
from condex._fit.resampling import Fold
from condex._fit.sample import Sample
from condex._fit.weights import blend_weights, could_help, mix
from condex._model.summary import summarize
from condex._typing import Floats

HELD_OUT_ROWS = 1500
_MIN_SPLITS = 3
# A fold costs in proportion to the outputs, so beyond this many, fewer rows are held out.
_MANY_OUTPUTS = 16
# Classes can separate by luck, so a fit of this few rows leaves half its weight to the constant.
_FEW_ROWS = 16


class Component(NamedTuple):
    """One candidate for a blend."""

    # Zero if it was left out. With several outputs, the mean of their weights.
    weight: float
    # Its mean loss on the held-out rows, alone; NaN if there were too few rows to hold any out.
    held_out_loss: float
    # What it is made of, in plain words.
    description: str


@dataclass(frozen=True, eq=False)
class BlendFit(Fit):
    components: dict[str, Component]
    # The blend's raw scores on the held-out rows of its folds, one fold after another.
    held_out_scores: Floats


def blending_folds(sample: Sample, problem: Problem, rows: int = HELD_OUT_ROWS) -> list[Fold]:
    """A model of fewer rows errs more, so each fold is a tenth where a few hold out enough."""
    parts = min(max(len(sample) // HELD_OUT_ROWS, 5), 10)
    rows = math.ceil(rows * min(1, _MANY_OUTPUTS / sample.loss.outputs))
    return problem.resampling.folds(sample, rows, parts=parts, min_splits=_MIN_SPLITS)


@dataclass(frozen=True, eq=False)
class Blend(Learner):
    candidates: Mapping[str, Learner]

    def fit(self, sample: Sample, problem: Problem, folds: Sequence[Fold] = ()) -> BlendFit:
        if not (folds := folds or blending_folds(sample, problem)):
            # With no rows to judge by, all count alike.
            models = [learner.fit(sample, problem).model for learner in self.candidates.values()]
            share = 1 / len(models)
            model = _core.Model.combine(models, np.full(len(models), share), problem.head)
            components = {
                name: Component(share, np.nan, summarize(own))
                for name, own in zip(self.candidates, models, strict=True)
            }
            return BlendFit(model, self, None, components, np.empty((0, model.outputs)))
        trials = self._race(sample, folds, problem)
        scores, weights = _weigh(trials, folds, problem)
        metric = _metric(folds, next(iter(trials.values())).scores, problem)
        models, components = [], {}
        for (name, trial), weight, own in zip(trials.items(), weights, scores, strict=True):
            model = (trial.fit(sample, problem) if weight.any() else trial.fits[-1]).model
            if weight.any():
                models.append(model)
            loss = float(metric(own).sum())
            components[name] = Component(float(weight.mean()), loss, summarize(model))
        model = _core.Model.combine(models, weights[weights.any(axis=1)], problem.head)
        return BlendFit(model, self, None, components, mix(scores, weights))

    def _race(self, sample: Sample, folds: Sequence[Fold], problem: Problem) -> dict[str, CrossFit]:
        """Each candidate's fits, unless one fold shows that it cannot help those before it."""
        trials: dict[str, CrossFit] = {}

        def snapshot() -> _core.Model:
            models = [trial.fits[-1].model for trial in trials.values()]
            return _core.Model.combine(models, _weigh(trials, folds, problem)[1], problem.head)

        def stops(done: int, total: int) -> bool:
            report = problem.callback
            return bool(report and report("candidates", done, total, snapshot if trials else None))

        for done, (name, learner) in enumerate(self.candidates.items()):
            if stops(done, len(self.candidates)):
                break
            promising = None
            rivals = [trial.scores[0] for trial in trials.values()]
            # One period or group says little about the next.
            if rivals and len(folds) > 1 and not problem.resampling.splits:
                promising = partial(
                    could_help, _metric(folds[:1], rivals[:1], problem), rivals=rivals
                )
            if trial := cross_fit(learner, sample, folds, problem, promising):
                trials[name] = trial
        stops(len(self.candidates), len(self.candidates))
        return trials


def _weigh(
    trials: Mapping[str, CrossFit], folds: Sequence[Fold], problem: Problem
) -> tuple[Floats, Floats]:
    """The candidates' held-out scores, and their weights for each output."""
    scores = np.stack([np.concatenate(trial.scores) for trial in trials.values()])
    metric = _metric(folds, next(iter(trials.values())).scores, problem, problem.scorer(folds))
    costly = np.array([trial.fits[0].model.term_count > 0 for trial in trials.values()])
    weights = blend_weights(metric, scores, problem.resampling.seed, costly)
    if folds[0].train.loss.classifies and not costly.all():
        doubt = 1 / (1 + (len(folds[0].train) / _FEW_ROWS) ** 2)
        weights = (1 - doubt) * weights + doubt * ~costly[:, None] / np.count_nonzero(~costly)
    return scores, np.broadcast_to(weights, (len(scores), scores.shape[2]))


def _metric(
    folds: Sequence[Fold],
    scores: Sequence[Floats],
    problem: Problem,
    scorer: Callable[[Floats], float] | None = None,
) -> _core.Metric:
    """The loss or the user's score. A loss whose width is automatic takes it from `scores`."""
    loss = folds[0].train.loss
    if loss.robust:
        loss = loss.at_residuals(
            np.concatenate([
                rows.whole(rows.targets[rows.rows].reshape(own.shape) - own)
                for (_, rows), own in zip(folds, scores, strict=True)
            ])
        )  # fmt: skip
    neighbours = not problem.resampling.is_random(folds[0].train)
    return _core.Metric([fold.split() for fold in folds], loss, scorer, neighbours)
