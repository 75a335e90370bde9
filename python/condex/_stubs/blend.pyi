from condex._stubs.data import Dataset
from condex._stubs.model import Model
from condex._typing import Floats, Indices

def random_folds(
    data: Dataset, folds: int, count: int, seed: int
) -> list[tuple[Indices, Indices]]: ...
def scores_on(model: Model, data: Dataset, jobs: int) -> Floats: ...
