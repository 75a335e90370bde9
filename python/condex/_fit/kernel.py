"""The kernel learner."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sklearn.exceptions import ConvergenceWarning

from condex import _core
from condex._config import warn
from condex._fit.learner import Fit, Learner, Problem
from condex._fit.resampling import Fold, last_rows, run_forwards
from condex._fit.sample import Sample

# Each penalty costs a solve on each fold, so it is judged on half the rows, within these limits.
_MIN_JUDGES, _MAX_JUDGES, _MAX_FOLDS = 100, 1500, 5
_TEACHING_SPLITS = 3


@dataclass(frozen=True, eq=False)
class KernelFit(Fit):
    summary: _core.KernelFit


@dataclass(frozen=True, eq=False)
class Kernel(Learner):
    design: _core.DesignOptions
    newton: _core.NewtonOptions
    # None to choose it.
    penalty: float | None = None
    keeps_scores: bool = False
    keeps_equations: bool = False
    # What a fit on like rows of the same table chose, which saves most of the tuning.
    earlier: _core.KernelChoices | None = None
    # Whether its fits are on folds that run forwards. Others that are not random pass on no metric,
    # since it is taught on groups or periods that the next fold holds out.
    runs_forwards: bool = False

    def fit(self, sample: Sample, problem: Problem) -> KernelFit:
        fit = self.solve(sample, problem)
        if fit.summary.stop_reason == "max_iter":
            message = "a kernel model did not converge; check for extreme targets or weights"
            warn(message, ConvergenceWarning)
        return fit

    def solve(self, sample: Sample, problem: Problem) -> KernelFit:
        """`fit` without its warning."""
        resampling, judges, teachers = problem.resampling, list[Fold](), list[Fold]()
        if not (random := resampling.is_random(sample)) or (
            self.penalty is None and self.earlier is None
        ):
            rows = min(max(len(sample) // 2, _MIN_JUDGES), _MAX_JUDGES)
            judges = resampling.folds(sample, rows)[-_MAX_FOLDS:]
        if sample.validation is not None:
            # A metric has enough parameters to memorize rows, so a validation set only judges it.
            teachers = last_rows(sample)
        elif not random:
            teachers = resampling.folds(sample, 1, min_splits=_TEACHING_SPLITS)
        fit = _core.fit_kernel(
            sample.data,
            [fold.split() for fold in judges],
            [fold.split() for fold in teachers],
            random,
            problem.head,
            self,
            problem.jobs,
            problem.callback,
        )
        scores = (sample, fit.scores) if self.keeps_scores else None
        settled = self if random else self._with(shape=fit.expansion.shape)
        if random or self.runs_forwards:
            settled = replace(settled, earlier=fit.choices)
        return KernelFit(fit.model, settled, scores, fit)

    def fit_folds(self, sample: Sample, folds: Sequence[Fold], problem: Problem) -> Iterator[Fit]:
        learner = self._with(stands_in=not self.suffices(folds[0], sample, problem))
        forwards = not problem.resampling.is_random(sample) and run_forwards(folds)
        learner = replace(learner, runs_forwards=forwards)
        for fit in Learner.fit_folds(learner, sample, folds, problem):
            assert isinstance(fit.settled, Kernel)
            settled = fit.settled._with(stands_in=False)
            # What suited the first period is good enough to judge by, but not for the final model.
            if forwards:
                settled = replace(settled, earlier=None, runs_forwards=False)
            yield replace(fit, settled=settled)

    def _with(self, **changes: object) -> Kernel:
        design = self.design.copy()
        for name, value in changes.items():
            setattr(design, name, value)
        return replace(self, design=design)
