"""What squared-error kernel regression keeps of the batches that it has seen."""

from typing import NamedTuple

from condex import _core
from condex._fit.sample import Sample
from condex._typing import Floats


class RunningEquations(NamedTuple):
    """The weighted mean loss's Hessian, and its gradient at the latest model."""

    # The sum of the user's weights.
    weight: float
    gram: Floats
    gradient: Floats

    @classmethod
    def of(cls, sample: Sample, sums: tuple[Floats, Floats]) -> RunningEquations:
        """From the core's sums over a sample, whose weights have a mean of one."""
        rows = len(sample)
        return cls(rows * sample.weight_unit, sums[0] / rows, sums[1] / rows)

    def including(self, sample: Sample, model: _core.Model, jobs: int) -> RunningEquations:
        more = self.of(sample, _core.normal_equations(model, sample.data, jobs))
        weight = self.weight + more.weight
        share = more.weight / weight
        return RunningEquations(
            weight,
            self.gram + share * (more.gram - self.gram),
            self.gradient + share * (more.gradient - self.gradient),
        )
