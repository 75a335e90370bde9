from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Final

from condex._typing import Array, Floats, Indices

class Labels:
    @staticmethod
    def of_texts(texts: Sequence[str], /) -> Labels: ...
    @staticmethod
    def of_numbers(numbers: Sequence[float], dtype_kind: str, /) -> Labels: ...
    @staticmethod
    def ordered_texts(texts: Sequence[str], /) -> Labels: ...
    @staticmethod
    def ordered_numbers(numbers: Sequence[float], /) -> Labels: ...
    is_text: Final[bool]
    def __len__(self) -> int: ...
    def match(self, text: str) -> float: ...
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

farthest_date: float

class ColumnKind:
    number: ClassVar[ColumnKind]
    category: ClassVar[ColumnKind]
    ordered: ClassVar[ColumnKind]
    date: ClassVar[ColumnKind]
    duration: ClassVar[ColumnKind]
    name: str

class Zone:
    def __init__(
        self,
        name: str = "",
        transitions: Sequence[float] | Floats = ...,
        offsets: Sequence[float] | Floats = ...,
    ) -> None: ...
    name: Final[str]
    transitions: Final[list[float]]
    offsets: Final[list[float]]

class Column:
    def __init__(
        self,
        name: str,
        kind: ColumnKind,
        levels: Labels = ...,
        zone: Zone = ...,
        had_missing: bool = True,
    ) -> None: ...
    name: str
    kind: ColumnKind
    levels: Labels
    zone: Zone
    had_missing: bool
    trusts_numbers: bool

# cpp/data/derived.hpp explains these two.
class Operation:
    time_of_day: ClassVar[Operation]
    weekday: ClassVar[Operation]
    day_of_month: ClassVar[Operation]
    month: ClassVar[Operation]
    day_of_year: ClassVar[Operation]
    sum: ClassVar[Operation]
    difference: ClassVar[Operation]
    ratio: ClassVar[Operation]
    product: ClassVar[Operation]
    lookup: ClassVar[Operation]
    cross: ClassVar[Operation]
    levels: ClassVar[Operation]
    phase: ClassVar[Operation]
    name: str

class Feature:
    def __init__(
        self,
        operation: Operation,
        first: int,
        second: int = -1,
        values: Sequence[float] | Floats = ...,
        as_levels: bool = False,
    ) -> None: ...
    operation: Final[Operation]
    first: Final[int]
    second: Final[int]
    values: Final[Floats]
    as_levels: Final[bool]

class Schema:
    def __init__(self, table: Table, names: Sequence[str], categorical: Sequence[int]) -> None: ...
    # Of the input columns.
    width: Final[int]
    names: Final[list[str] | None]
    levels: Final[dict[int, Labels]]
    dates: Final[list[int]]
    strict: Final[bool]
    exposure: Final[int | None]
    def with_columns(self, changes: Mapping[int, Column]) -> Schema: ...
    def with_exposure(self, column: int) -> Schema: ...
    # Of the coded row, in which the derived features follow the inputs.
    coded_width: Final[int]
    kinds: Final[list[ColumnKind]]
    features: Final[list[Feature]]
    def column(self, column: int, /) -> Column: ...
    def describe(self, column: int, /) -> str: ...
    def sources(self, column: int, /) -> list[int]: ...
    def position(self, feature: Feature) -> int: ...
    def with_features(self, features: Sequence[Feature]) -> Schema: ...
    def without_features(self) -> Schema: ...

class Link:
    identity: ClassVar[Link]
    log: ClassVar[Link]
    logit: ClassVar[Link]
    softmax: ClassVar[Link]
    name: str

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
    def several_labels(labels: int) -> Objective: ...
    @staticmethod
    def named(name: str) -> Objective | None: ...
    outputs: Final[int]
    link: Final[Link]
    classifies: Final[bool]
    quadratic: Final[bool]
    robust: Final[bool]
    couples_outputs: Final[bool]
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

def coded_rows(data: Dataset, derived: bool = False) -> Floats: ...
def coded_columns(data: Dataset, columns: Sequence[int]) -> Floats: ...
def exposures(table: Table, schema: Schema) -> Floats: ...
