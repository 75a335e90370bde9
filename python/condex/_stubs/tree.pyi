from collections.abc import Callable, Sequence
from typing import Final

from condex._stubs.blend import Split
from condex._stubs.data import Dataset
from condex._stubs.model import Head, Model
from condex._typing import Floats, Indices

max_boosted_rows: int

class Boosted:
    rounds: Final[Indices]
    training_loss: Final[Floats]
    def model(self, rounds: Indices, /) -> Model: ...
    def gains(self, rounds: Indices, derived: bool = False) -> Floats: ...

def boost(
    data: Dataset, head: Head, trees: object, seed: int, stage: str, jobs: int, callback: object
) -> Boosted: ...
def boost_folds(
    splits: Sequence[Split],
    head: Head,
    trees: object,
    seed: int,
    patience: int,
    scorer: Callable[[Floats], float] | None,
    jobs: int,
    callback: object,
) -> tuple[list[Boosted], Floats]: ...
def forest_rounds(model: Model, begin: int, end: int) -> Model: ...
