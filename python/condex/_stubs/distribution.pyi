from collections.abc import Sequence

from condex._stubs.data import Table
from condex._stubs.model import Model
from condex._typing import Floats

class ResidualShape:
    def __init__(
        self,
        knots: Sequence[float],
        lower_tail: float,
        upper_tail: float,
        lowest: float,
        highest: float,
    ) -> None: ...
    def outlyingness(
        self, means: Floats, scales: Floats, levels: Floats, targets: Floats
    ) -> list[float]: ...

def with_distribution(
    mean: Model, scale: Model, cdf: Model, shape: ResidualShape, calibration: Sequence[float]
) -> Model: ...
def row_quantiles(
    model: Model, table: Table, first: int, means: Floats, levels: Floats, jobs: int, /
) -> Floats: ...
def row_cdfs(
    model: Model, table: Table, first: int, means: Floats, values: Floats, jobs: int, /
) -> Floats: ...
def nominal_coverage(model: Model, coverage: float, /) -> float: ...
