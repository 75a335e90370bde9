from collections.abc import Callable, Sequence
from typing import Final

from condex._stubs.data import Dataset, Split
from condex._stubs.model import Head, Model
from condex._typing import Floats

most_boosted_rows: int

class BoostingOptions:
    def __init__(
        self,
        *,
        rounds: int,
        patience: int,
        learning_rate: float,
        max_leaves: int,
        max_depth: int,
        min_samples_leaf: int,
        max_bins: int,
        l2: float,
        subsample: float,
        max_features: float,
        monotone: Sequence[int],
        seed: int,
    ) -> None: ...

class BoostingSummary:
    rounds: Final[int]
    training_loss: Final[Floats]
    held_out_loss: Final[Floats]
    gains: Final[Floats]

def boost(
    train: Dataset,
    held_out: Dataset | None,
    head: Head,
    options: BoostingOptions,
    earlier: Model | None,
    jobs: int,
    progress: Callable[[str, int, int], None] | None,
) -> tuple[Model, BoostingSummary]: ...
def hold_out(data: Dataset, folds: int, seed: int) -> Split: ...
def dataset_shape(data: Dataset) -> tuple[int, int, int]: ...
def forest_rounds(model: Model, begin: int, end: int) -> Model: ...
