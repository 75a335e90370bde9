"""One whole fit of a blend of trees, a kernel model, and trees on that model's residuals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._estimators.blend_steps import fit_steps
from condex._estimators.blend_weights import Judge, blend_weights
from condex._estimators.boosting_fit import (
    UNLIMITED,
    BoostingFit,
    BoostingOptions,
    fit_boosting,
    growth_of_rounds,
)
from condex._estimators.kernel_parts import KernelParts, splits_within
from condex._estimators.problem import Problem, Sample
from condex._estimators.progress import Progress
from condex._typing import Floats, Indices

_FEWEST_ROWS_TO_BLEND = 40
_MOST_HELD_OUT_ROWS = 20_000
# A kernel model of this share of the rows, drawn at random, is not worth fitting again on all.
_NEARLY_ALL = 0.85
_USER_FOLDS = 3
# The kernel model is not solved if its tuning leaves this many times the variance that trees do,
# and gets no trees on its residuals if its loss is this many times theirs.
_CLEARLY_LOSING = 5.0
# Small trees on few columns suit short or noisy tables, and cost little to try.
_SMALL_LEAVES, _SMALL_FEATURES = 12, 0.25
# Under the user's splits, a fold's kernel model has half the landmarks, but at least this many.
_AUDITION_LANDMARKS = 500


@dataclass(frozen=True)
class BlendOptions:
    # Each learner's settings, or None to leave it out.
    trees: BoostingOptions | None
    kernel: _core.DesignOptions | None
    # Whether stumps may take the target's jumps off the kernel model's hands.
    finds_steps: bool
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
    # The share of the training sample that it trains on.
    share: float


class _Kernel(NamedTuple):
    """A kernel model with its steps, and its scores on the training rows."""

    model: _core.Model
    scores: Floats


class _KernelAudition(NamedTuple):
    kernel: _Kernel
    scores: Floats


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
        self.folds = [
            _Fold(train, held_out, problem.training.count(train) / len(self.data))
            for train, held_out in self._folds()
        ]
        design = options.kernel
        self.most_landmarks = 0 if design is None else design.most_landmarks
        self.kernels = None if design is None else KernelParts(design, options.seed, jobs, progress)

    def fit(self) -> BlendFit:
        trees = self.options.trees
        if not self.folds:
            return self._fit_unjudged()
        auditions, scores, hopeless = {}, {}, math.inf
        if trees is not None:
            trees, auditions["trees"] = self._choose_trees(trees)
            scores["trees"] = auditions["trees"].scores
            hopeless = self._hopeless(scores["trees"])
        kernels = self._audition_kernel(hopeless)
        if kernels:
            scores["kernel"] = self._held_out([audition.scores for audition in kernels])
        judge = self._judge(next(iter(scores.values())))
        if kernels and trees is not None:
            behind = judge.typical_loss(scores["kernel"]) / _CLEARLY_LOSING
            if behind <= judge.typical_loss(scores["trees"]):
                bases = [(kernel.scores, held_out) for kernel, held_out in kernels]
                auditions["kernel+trees"] = self._audition_trees(trees, bases)
                scores["kernel+trees"] = auditions["kernel+trees"].scores

        weights = blend_weights(judge, scores, self.options.seed)
        parts = []
        if "trees" in weights:
            parts.append((self._refit_trees(auditions["trees"], None), weights["trees"]))
        if share := sum(weight for name, weight in weights.items() if name != "trees"):
            kernel = self._final_kernel(kernels[0])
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

    def _folds(self) -> list[tuple[Indices, Indices]]:
        if splits := self.problem.splits():
            # The last few serve, or more if they hold out too few rows.
            held_out = np.cumsum([len(split.held_out) for split in reversed(splits)])
            count = max(_USER_FOLDS, int(np.searchsorted(held_out, self.options.held_out_rows)) + 1)
            return [(s.train.positions(), s.held_out.positions()) for s in splits[-count:]]
        rows = len(self.data)
        if rows < _FEWEST_ROWS_TO_BLEND:
            return []
        folds = max(self.options.folds, rows // _MOST_HELD_OUT_ROWS)
        count = math.ceil(self.options.held_out_rows * folds / rows)
        pairs = _core.random_folds(self.data, folds, count, self.options.seed)
        return [pair for pair in pairs if self.problem.training.can_fit(pair[0])]

    def _fit_unjudged(self) -> BlendFit:
        """A handful of rows supports a smooth model at most."""
        if self.kernels is not None:
            name, model = "kernel", self._whole_kernel().model
        else:
            assert self.options.trees is not None
            name, model = "trees", self._boost(self.data, None, self.options.trees).model
        return BlendFit(model, {name: Component(1.0, math.nan)}, [], np.empty((0, model.outputs)))

    def _held_out(self, values: Sequence[Floats]) -> Floats:
        """From values for each fold's held-out rows here, those of the whole team, fold by fold."""
        pairs = zip(self.folds, values, strict=True)
        return np.concatenate([self.source.whole(fold.held_out, own) for fold, own in pairs])

    def _judge(self, scores: Floats) -> Judge:
        weights, loss = self.source.weights, self.source.loss
        targets = self._held_out([self.source.targets[fold.held_out] for fold in self.folds])
        if loss.robust:
            loss = loss.at_residuals(targets.reshape(scores.shape) - scores)
        # A fold of more rows is more like the final fit.
        trust = [
            fold.share
            * (np.ones(len(fold.held_out)) if weights is None else weights[fold.held_out])
            for fold in self.folds
        ]
        return Judge(loss, targets, self._held_out(trust))

    def _hopeless(self, tree_scores: Floats) -> float:
        """The kernel's tuning estimates squared error, which compares only under these losses."""
        if not self.source.loss.quadratic or self.source.offsets is not None:
            return math.inf
        judge = self._judge(tree_scores)
        mean = np.average(judge.targets, axis=0, weights=judge.weights)
        return _CLEARLY_LOSING * judge.unexplained(tree_scores, np.zeros_like(tree_scores) + mean)

    def _fit_kernel(self, rows: Indices, hopeless: float = math.inf) -> _Kernel | None:
        """Tunes on these rows alone: a metric has enough parameters to memorize others."""
        assert self.kernels is not None
        problem, steps = self.problem, None
        if self.options.finds_steps:
            steps = fit_steps(problem.training, rows, problem.head, self.options.seed)
        if steps is not None:
            validation = problem.validation and self._after(steps, problem.validation)
            training = self._after(steps, problem.training)
            problem, hopeless = replace(problem, training=training, validation=validation), math.inf
        whole = problem.training.count(rows) == len(self.data)
        splits = problem.splits() if whole else splits_within(problem.training, rows, problem.folds)
        most = self.most_landmarks
        if problem.folds and not whole:
            most = min(most, max(_AUDITION_LANDMARKS, most // 2))
        self.kernels.design.most_landmarks = most
        fit = self.kernels.fit(problem.training.dataset(rows), splits, problem.head, hopeless)
        if fit is None:
            return None
        # The first fit settles the smoothness.
        self.kernels.design.shape = fit.expansion.shape
        if steps is None:
            return _Kernel(fit.model, fit.scores)
        return _Kernel(_core.Model.combine([fit.model, steps], [1, 1], problem.head), fit.scores)

    def _after(self, model: _core.Model, sample: Sample) -> Sample:
        data = sample.dataset()
        return _with_base(sample, data.positions(), _core.scores_on(model, data, self.jobs))

    def _whole_kernel(self) -> _Kernel:
        kernel = self._fit_kernel(self.data.positions())
        assert kernel is not None
        return kernel

    def _final_kernel(self, first: _KernelAudition) -> _Kernel:
        """The first fold's model if that will do, with its scores on all the training rows."""
        fold = self.folds[0]
        if self.problem.validation:
            return first.kernel
        if self.problem.folds or fold.share < _NEARLY_ALL:
            return self._whole_kernel()
        order = np.argsort(np.concatenate([fold.train, fold.held_out]))
        return first.kernel._replace(scores=np.vstack([first.kernel.scores, first.scores])[order])

    def _audition_kernel(self, hopeless: float) -> list[_KernelAudition]:
        """A fit for each fold, or none if the first was hopeless."""
        auditions: list[_KernelAudition] = []
        for fold in self.folds if self.kernels is not None else []:
            kernel = self._fit_kernel(fold.train, math.inf if auditions else hopeless)
            if kernel is None:
                break
            held_out = self.source.dataset(fold.held_out)
            scores = _core.scores_on(kernel.model, held_out, self.jobs)
            auditions.append(_KernelAudition(kernel, scores))
        return auditions

    def _boost(
        self, data: _core.Dataset, split: _core.Split | None, options: BoostingOptions
    ) -> BoostingFit:
        head = self.problem.head
        return fit_boosting(data, split, head, options, jobs=self.jobs, progress=self.progress)

    def _choose_trees(self, usual: BoostingOptions) -> tuple[BoostingOptions, _TreeAudition]:
        small = replace(usual, max_leaves=_SMALL_LEAVES, max_features=_SMALL_FEATURES)
        # A few periods or groups are too little to choose by.
        sizes = (usual,) if self.problem.folds else (usual, small)
        trials = [(options, self._audition_trees(options, None)) for options in sizes]
        judge = self._judge(trials[0][1].scores)
        return min(trials, key=lambda trial: judge.mean_loss(trial[1].scores))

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
            rounds.append((fit.options.rounds or 0) * growth_of_rounds(len(self.data), len(train)))
        count = min(round(float(np.mean(rounds))), options.rounds or UNLIMITED)
        finished = fit.model if len(train) == len(self.data) else None
        return _TreeAudition(self._held_out(scores), replace(fit.options, rounds=count), finished)

    def _refit_trees(self, audition: _TreeAudition, base: Floats | None) -> _core.Model:
        if audition.model is not None:
            return audition.model
        data = _on_top_of(self.problem.training, self.data.positions(), base)
        return self._boost(data, None, audition.settled).model


def _with_base(sample: Sample, rows: Indices, base: Floats) -> Sample:
    """The sample with the scores `base` as the offsets of these rows."""
    offsets = np.zeros((sample.table.rows, base.shape[1]))
    offsets[rows] = base
    return sample.with_offsets(offsets)


def _on_top_of(sample: Sample, rows: Indices, base: Floats | None) -> _core.Dataset:
    return (sample if base is None else _with_base(sample, rows, base)).dataset(rows)
