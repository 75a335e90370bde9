from collections.abc import Sequence

from condex._stubs.data import Dataset
from condex._typing import Floats

type _Ramp = tuple[int, float, float, float, float]
type _Effect = tuple[Sequence[tuple[_Ramp | None, float]], int | None, int]

def fit_linear(
    data: Dataset,
    groups: Sequence[tuple[int | None, Sequence[_Effect]]],
    priors: Sequence[tuple[float, bool, bool]],
    jobs: int,
) -> tuple[Floats, Floats]: ...
