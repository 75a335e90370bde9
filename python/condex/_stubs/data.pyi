from collections.abc import Callable, Sequence
from typing import ClassVar, Final

from condex._typing import Array, Floats, Indices

class Labels:
    @staticmethod
    def of_texts(texts: Sequence[str], /) -> Labels: ...
    @staticmethod
    def of_numbers(numbers: Sequence[float], dtype_kind: str, /) -> Labels: ...
    is_text: Final[bool]
    def __len__(self) -> int: ...
    def tolist(self) -> list[str | float | int | bool]: ...

class Table:
    @staticmethod
    def dense(array: Array) -> Table: ...
    @staticmethod
    def sparse(values: Array, columns: Array, row_starts: Array, width: int) -> Table | None: ...
    @staticmethod
    def frame(columns: Sequence[Array | tuple[Array, list[str]]], rows: int) -> Table: ...
    rows: Final[int]
    width: Final[int]
    total_rows: Final[int]

class Schema:
    def __init__(self, table: Table, names: Sequence[str], categorical: Sequence[int]) -> None: ...
    width: Final[int]
    names: Final[list[str] | None]
    levels: Final[dict[int, Labels]]

class Link:
    identity: ClassVar[Link]
    log: ClassVar[Link]
    logit: ClassVar[Link]
    softmax: ClassVar[Link]

class Objective:
    @staticmethod
    def regression(
        name: str,
        outputs: int = 1,
        quantile: float = 0.5,
        tweedie_power: float = 1.5,
        huber_delta: float = 0.0,
    ) -> Objective: ...
    @staticmethod
    def classification(name: str, classes: int) -> Objective: ...
    @staticmethod
    def named(name: str) -> Objective | None: ...
    outputs: Final[int]
    link: Final[Link]
    classifies: Final[bool]
    quadratic: Final[bool]
    smooth: Final[bool]
    robust: Final[bool]
    has_value: Final[bool]
    def with_derivatives(
        self, function: Callable[[Floats, Floats], tuple[Floats, Floats]]
    ) -> Objective: ...
    def with_width(self, width: float) -> Objective: ...
    def at_residuals(self, residuals: Floats) -> Objective: ...
    def values(self, targets: Floats, scores: Floats, by_output: bool = False) -> Floats: ...
    def derivatives(self, targets: Floats, scores: Floats) -> tuple[Floats, Floats]: ...

class StatisticFolds:
    count: ClassVar[int]
    def __init__(self, folds: Array, by_group: bool) -> None: ...

class Dataset:
    def __init__(
        self,
        table: Table,
        schema: Schema,
        loss: Objective,
        targets: Floats,
        weights: Floats | None,
        offsets: Floats | None,
        folds: StatisticFolds | None = None,
    ) -> None: ...
    def __len__(self) -> int: ...
    loss: Final[Objective]
    def identities(self) -> Indices: ...
    width: Final[int]
    def sample(self, count: int) -> Dataset: ...
    def residuals(self) -> Floats: ...
    def positions(self) -> Indices: ...
    def select(self, indices: Indices) -> Dataset: ...
