from collections.abc import Callable, Sequence

from condex._stubs.data import Dataset, Objective
from condex._stubs.model import Model
from condex._typing import Array, Floats

worthwhile: float

class Split:
    def __init__(self, train: Dataset, held_out: Dataset) -> None: ...

class Metric:
    def __init__(
        self,
        splits: Sequence[Split],
        loss: Objective,
        scorer: Callable[[Floats], float] | None,
        neighbours: bool,
    ) -> None: ...
    def __call__(self, scores: Floats, /) -> Floats: ...

def improvement(before: Floats, after: Floats, /) -> Floats: ...
def scores_on(model: Model, data: Dataset, jobs: int) -> Floats: ...
def row_hashes(data: Dataset, jobs: int) -> tuple[Array, Array]: ...
def best_constant(data: Dataset, jobs: int) -> Floats: ...
