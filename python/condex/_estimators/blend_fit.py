"""One whole fit of a blend of trees, a kernel model, and trees on that model's residuals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._estimators.blend_weights import Judge, blend_weights
from condex._estimators.boosting_fit import UNLIMITED, BoostingFit, BoostingOptions, fit_boosting
from condex._estimators.kernel_parts import KernelParts, splits_within
from condex._estimators.problem import Problem, Sample
from condex._estimators.progress import Progress
from condex._typing import Floats, Indices

_FEWEST_ROWS_TO_BLEND = 40
_MOST_HELD_OUT_ROWS = 30_000
_USER_FOLDS = 3
# The kernel model is not solved if its tuning leaves this many times the variance that trees do,
# and gets no trees on its residuals if its loss is this many times theirs.
_CLEARLY_LOSING = 3.0
_NORMAL_MEDIAN_DEVIATION = 0.6745


@dataclass(frozen=True)
class BlendOptions:
    # Each learner's settings, or None to leave it out.
    trees: BoostingOptions | None
    kernel: _core.DesignOptions | None
    loss_name: str
    # Whether the loss is Huber's with its threshold left to the learners.
    needs_huber_delta: bool
    # Into how many random folds to divide the rows, and how many rows to hold out in all.
    folds: int
    held_out_rows: int
    seed: int


class Component(NamedTuple):
    """One candidate for a blend."""

    # Zero if it was left out.
    weight: float
    # Its mean loss on the held-out rows, alone; NaN if there were too few rows to hold any out.
    held_out_loss: float


class BlendFit(NamedTuple):
    model: _core.Model
    components: dict[str, Component]
    # The positions that each split held out, and the blend's raw scores on all of them in turn.
    held_out: list[Indices]
    held_out_scores: Floats


class _Fold(NamedTuple):
    """Positions in the training sample, and in the sample that rows are held out from."""

    train: Indices
    held_out: Indices


class _TreeAudition(NamedTuple):
    scores: Floats
    # The options for a fit on all rows, and the model if one of the folds already was that fit.
    settled: BoostingOptions
    model: _core.Model | None


def fit_blend(
    problem: Problem, options: BlendOptions, jobs: int, progress: Progress | None
) -> BlendFit:
    return _Blender(problem, options, jobs, progress).fit()


class _Blender:
    def __init__(
        self, problem: Problem, options: BlendOptions, jobs: int, progress: Progress | None
    ) -> None:
        self.problem, self.options, self.jobs, self.progress = problem, options, jobs, progress
        self.data = problem.training.dataset()
        self.source = problem.validation or problem.training
        self.folds = self._folds()
        design = options.kernel
        self.kernels = None if design is None else KernelParts(design, options.seed, jobs, progress)

    def fit(self) -> BlendFit:
        trees = self.options.trees
        if not self.folds:
            return self._fit_unjudged()
        auditions, scores, hopeless = {}, {}, math.inf
        if trees is not None:
            auditions["trees"] = self._audition_trees(trees, None)
            scores["trees"] = auditions["trees"].scores
            hopeless = self._hopeless(scores["trees"])
        kernels = self._audition_kernel(hopeless)
        if kernels:
            scores["kernel"] = np.concatenate([held_out for _, held_out in kernels])
        judge = self._judge(next(iter(scores.values())))
        if kernels and trees is not None:
            behind = judge.typical_loss(scores["kernel"]) / _CLEARLY_LOSING
            if behind <= judge.typical_loss(scores["trees"]):
                bases = [(fit.scores, held_out) for fit, held_out in kernels]
                auditions["kernel+trees"] = self._audition_trees(trees, bases)
                scores["kernel+trees"] = auditions["kernel+trees"].scores

        weights = blend_weights(judge, scores, self.options.seed)
        parts = []
        if "trees" in weights:
            parts.append((self._refit_trees(auditions["trees"], None), weights["trees"]))
        if share := sum(weight for name, weight in weights.items() if name != "trees"):
            kernel = kernels[0][0] if self.problem.validation else self._fit_kernel()
            parts.append((kernel.model, share))
            if "kernel+trees" in weights:
                residual_trees = self._refit_trees(auditions["kernel+trees"], kernel.scores)
                parts.append((residual_trees, weights["kernel+trees"]))
        models, shares = zip(*parts, strict=True)
        return BlendFit(
            _core.Model.combine(models, shares, self.problem.head),
            {n: Component(weights.get(n, 0.0), judge.mean_loss(s)) for n, s in scores.items()},
            [fold.held_out for fold in self.folds],
            np.sum([weight * scores[name] for name, weight in weights.items()], axis=0),
        )

    def _folds(self) -> list[_Fold]:
        if splits := self.problem.splits():
            # The last few serve, or more if they hold out too few rows.
            held_out = np.cumsum([len(split.held_out) for split in reversed(splits)])
            count = max(_USER_FOLDS, int(np.searchsorted(held_out, self.options.held_out_rows)) + 1)
            return [_Fold(s.train.positions(), s.held_out.positions()) for s in splits[-count:]]
        rows = len(self.data)
        if rows < _FEWEST_ROWS_TO_BLEND:
            return []
        folds = max(self.options.folds, rows // _MOST_HELD_OUT_ROWS)
        count = math.ceil(self.options.held_out_rows * folds / rows)
        pairs = _core.random_folds(self.data, folds, count, self.options.seed)
        return [_Fold(*pair) for pair in pairs if self.problem.training.can_fit(pair[0])]

    def _fit_unjudged(self) -> BlendFit:
        """A handful of rows supports a smooth model at most."""
        if self.kernels is not None:
            name, model = "kernel", self._fit_kernel().model
        else:
            assert self.options.trees is not None
            name, model = "trees", self._boost(self.data, None, self.options.trees).model
        return BlendFit(model, {name: Component(1.0, math.nan)}, [], np.empty((0, model.outputs)))

    def _judge(self, scores: Floats) -> Judge:
        rows = np.concatenate([fold.held_out for fold in self.folds])
        targets, weights, loss = self.source.targets[rows], self.source.weights, self.source.loss
        if self.options.needs_huber_delta:
            deviations = np.abs(targets.reshape(scores.shape) - scores)
            spread = np.median(deviations) / _NORMAL_MEDIAN_DEVIATION or deviations.mean()
            loss = _core.Loss.regression("huber", loss.outputs, width=1.345 * float(spread))
        return Judge(loss, targets, np.ones(len(rows)) if weights is None else weights[rows])

    def _hopeless(self, tree_scores: Floats) -> float:
        """The kernel's tuning estimates squared error, which compares only under these losses."""
        if self.options.loss_name != "squared_error" or self.source.offsets is not None:
            return math.inf
        judge = self._judge(tree_scores)
        mean = np.average(judge.targets, axis=0, weights=judge.weights)
        return _CLEARLY_LOSING * judge.unexplained(tree_scores, np.zeros_like(tree_scores) + mean)

    def _fit_kernel(self) -> _core.KernelFit:
        assert self.kernels is not None
        fit = self.kernels.fit(self.data, self.problem.splits(), self.problem.head)
        assert fit is not None
        return fit

    def _audition_kernel(self, hopeless: float) -> list[tuple[_core.KernelFit, Floats]]:
        """Each fold's fit and its held-out scores, or nothing if the first fit was hopeless.

        A metric has enough parameters to memorize rows, so each fold learns its own.
        """
        if self.kernels is None:
            return []
        problem, results = self.problem, []
        for fold in self.folds:
            splits = (
                problem.splits()
                if problem.validation
                else splits_within(problem.training, fold.train, problem.folds)
            )
            train = problem.training.dataset(fold.train)
            fit = self.kernels.fit(train, splits, problem.head, hopeless)
            if fit is None:
                return []
            held_out = self.source.dataset(fold.held_out)
            results.append((fit, _core.scores_on(fit.model, held_out, self.jobs)))
            # The first fold settles the smoothness, and that the kernel is worth trying.
            self.kernels.design.shape, hopeless = fit.expansion.shape, math.inf
        return results

    def _boost(
        self, data: _core.Dataset, split: _core.Split | None, options: BoostingOptions
    ) -> BoostingFit:
        head = self.problem.head
        return fit_boosting(data, split, head, options, jobs=self.jobs, progress=self.progress)

    def _audition_trees(
        self, options: BoostingOptions, bases: Sequence[tuple[Floats, Floats]] | None
    ) -> _TreeAudition:
        """Boosts on each fold, on top of the fold's `bases` for its two sides if there are any."""
        scores, rounds = [], []
        for number, fold in enumerate(self.folds):
            train_base, held_out_base = (None, None) if bases is None else bases[number]
            train = _on_top_of(self.problem.training, fold.train, train_base)
            held_out = _on_top_of(self.source, fold.held_out, held_out_base)
            fit = self._boost(train, _core.Split(train, held_out), options)
            scores.append(_core.scores_on(fit.model, held_out, self.jobs))
            # More rows support more trees.
            rounds.append((fit.options.rounds or 0) * min(len(self.data) / len(train), 1.15))
        count = min(round(float(np.mean(rounds))), options.rounds or UNLIMITED)
        finished = fit.model if len(train) == len(self.data) else None
        return _TreeAudition(np.concatenate(scores), replace(fit.options, rounds=count), finished)

    def _refit_trees(self, audition: _TreeAudition, base: Floats | None) -> _core.Model:
        if audition.model is not None:
            return audition.model
        data = _on_top_of(self.problem.training, self.data.positions(), base)
        return self._boost(data, None, audition.settled).model


def _on_top_of(sample: Sample, rows: Indices, base: Floats | None) -> _core.Dataset:
    """These rows of the sample, with the scores `base` as their offsets."""
    if base is None:
        return sample.dataset(rows)
    offsets = np.zeros((sample.table.rows, base.shape[1]))
    offsets[rows] = base
    return sample.with_offsets(offsets).dataset(rows)
