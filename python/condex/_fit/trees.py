"""The boosting learner: its defaults, early stopping and the refit that follows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from condex import _core
from condex._fit.learner import Fit, Learner, Problem
from condex._fit.resampling import Fold
from condex._fit.sample import Sample
from condex._typing import Floats, Indices

UNLIMITED = 2**31 - 1

_MAX_ROUNDS = 2000
# The learning rate times the rounds: of a fit that is not stopped early, and of a stall that stops.
_UNSTOPPED_LENGTH = 10.0
_STALL_LENGTH = 2.5
# Early stopping holds out a sixth of the rows, and more sixths in turn until it has this many.
_PARTS, _HELD_OUT_ROWS = 6, 50
# More rows support more trees, up to this many times those of a fold.
_MAX_GROWTH = 1.15


@dataclass(frozen=True, eq=False)
class TreesFit(Fit):
    settled: Trees
    # For each output.
    rounds: Indices
    # The mean losses before the first round and after each, in the run that chose the rounds.
    history: dict[str, Floats]
    # For each column, the gains of the model's splits on it.
    gains: Floats


@dataclass(frozen=True, eq=False)
class Trees(Learner):
    """Gradient boosting. The core reads these options; those that are None follow from the data."""

    enough_share = 0.96

    # For all outputs or for each: the number of rounds, or with early stopping the most.
    rounds: int | Indices | None = None
    learning_rate: float | None = None
    # The least that an automatic rate may be.
    min_learning_rate: float = 0.04
    max_leaves: int = 31
    max_depth: int = UNLIMITED
    min_samples_leaf: int | None = None
    max_bins: int | None = None
    l2: float = 2.0
    subsample: float = 0.8
    max_features: float | None = None
    # Above zero, thresholds are drawn from among the nearly best, which makes the sum smoother.
    temperature: float = 0.0
    # Whether the classes of a softmax share one tree a round. Other losses' outputs never do.
    shares_trees: bool = True
    records_loss: bool = False
    # A sign for each column, or none at all.
    monotone: tuple[int, ...] = ()
    # Sets of input columns, of which each branch keeps to one; or none at all.
    interactions: tuple[tuple[int, ...], ...] = ()
    early_stopping: bool = True
    # A forest to add the rounds to.
    earlier: _core.Model | None = None

    def fit(self, sample: Sample, problem: Problem) -> TreesFit:
        if not (folds := self.stopping_folds(sample, problem)):
            return self.boost(sample.data, problem)
        trial = next(self.fit_folds(sample, folds, problem))
        if self.suffices(folds[0], sample, problem):
            return trial
        return replace(trial.settled.boost(sample.data, problem, "refit"), history=trial.history)

    def stopping_folds(self, sample: Sample, problem: Problem) -> list[Fold]:
        if not self.early_stopping:
            return []
        rows = _HELD_OUT_ROWS if problem.resampling.is_random(sample) else 1
        return problem.resampling.folds(sample, rows, parts=_PARTS)

    def fit_folds(
        self, sample: Sample, folds: Sequence[Fold], problem: Problem
    ) -> Iterator[TreesFit]:
        """The folds are boosted in step, so that all their held-out rows decide when to stop."""
        if not self.early_stopping:
            yield from (self.boost(fold.train.data, problem) for fold in folds)
            return
        trees = self._for(sample.data, stops=True)
        assert trees.learning_rate is not None
        assert trees.rounds is not None
        patience = round(min(UNLIMITED, max(10, _STALL_LENGTH / trees.learning_rate)))
        runs, losses = _core.boost_folds(
            [fold.split() for fold in folds],
            problem.head,
            trees,
            problem.resampling.seed,
            patience,
            problem.scorer(folds),
            problem.jobs,
            problem.callback,
        )
        # Rounds × folds × outputs, with one entry for all folds or outputs if they share a measure.
        total, own = losses.sum(axis=1), losses.argmin(axis=0)
        # Periods and groups differ too much to choose each other's rounds. Random folds can, so the
        # rows that will judge such a fold's model against others have no say in it.
        alike = len(own) > 1 and not problem.resampling.splits
        chosen = (total[:, None] - losses).argmin(axis=0) if alike else own
        typical = np.expm1(np.log1p(own).mean(axis=0)) if alike else own.mean(axis=0)
        growth = np.mean([min(len(sample) / len(fold.train), _MAX_GROWTH) for fold in folds])
        rounds = np.minimum(np.rint(typical * growth).astype(np.intp), trees.rounds)
        settled = replace(trees, rounds=rounds, early_stopping=False)
        for run, best in zip(
            runs, np.broadcast_to(chosen, (len(runs), sample.loss.outputs)), strict=True
        ):
            yield _kept(run, best, settled, held_out_loss=total.sum(axis=1))

    def boost(self, data: _core.Dataset, problem: Problem, stage: str = "boosting") -> TreesFit:
        """One run, with no rows held out."""
        trees = self._for(data, stops=False)
        run = trees._run(data, problem, stage)
        return _kept(run, run.rounds, trees)

    def coded_gains(self, data: _core.Dataset, problem: Problem) -> Floats:
        """What one run gains from each column and each derived feature."""
        run = self._for(data, stops=False)._run(data, problem, "screening")
        return run.gains(run.rounds, derived=True)

    def _run(self, data: _core.Dataset, problem: Problem, stage: str) -> _core.Boosted:
        seed = problem.resampling.seed
        return _core.boost(data, problem.head, self, seed, stage, problem.jobs, problem.callback)

    def _for(self, data: _core.Dataset, stops: bool) -> Trees:
        """With every option set."""
        rows, columns, outputs = len(data), data.width, data.loss.outputs
        rate, rounds = self.learning_rate, self.rounds
        shares = self.shares_trees and data.loss.couples_outputs
        if rate is None and (stops or rounds is None):
            # It rises with the cost of a round, in which a column's bins weigh as 20 rows do.
            cost = max(rows, 20 * columns) / 10_000
            rate = min(0.2, max(self.min_learning_rate, 0.06 * cost**0.25) * outputs**0.5)
        rate = rate or rate_for_rounds(int(np.max(rounds or 0)))
        if rounds is None:
            rounds = round(min(_MAX_ROUNDS, np.inf if stops else max(1, _UNSTOPPED_LENGTH / rate)))
        return replace(
            self,
            rounds=np.broadcast_to(rounds, outputs),
            learning_rate=rate,
            shares_trees=shares,
            # Among more columns than rows, some column sets any few rows apart.
            min_samples_leaf=self.min_samples_leaf
            or min(5, max(1, rows // (20 if columns < rows else 8))),
            # In a short, wide table, bins outnumber a leaf's values and take most of the time.
            max_bins=self.max_bins or min(255, max(31, 16_384 // columns, rows // 208)),
            # The classes' random halves already make shared trees differ.
            max_features=self.max_features
            or min(1 if shares else 0.7, max(0.25, 2.2 / columns**0.5)),
        )


def trees_per_round(loss: _core.Objective) -> int:
    """By default."""
    return 1 if loss.couples_outputs else loss.outputs


def rate_for_rounds(rounds: int) -> float:
    return min(0.5, _UNSTOPPED_LENGTH / max(rounds, 1))


def _kept(run: _core.Boosted, rounds: Indices, settled: Trees, **history: Floats) -> TreesFit:
    if len(run.training_loss):
        history = {"training_loss": run.training_loss, **history}
    return TreesFit(run.model(rounds), settled, None, rounds, history, run.gains(rounds))
