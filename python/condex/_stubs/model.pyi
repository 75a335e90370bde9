from collections.abc import Sequence
from typing import Any, ClassVar, Final, Literal, TypedDict

from condex._stubs.data import Labels, Link, Objective, Schema, Table
from condex._typing import Array, Floats, PathLike

class Output:
    scores: ClassVar[Output]
    prediction: ClassVar[Output]
    probabilities: ClassVar[Output]

class Task:
    regression: ClassVar[Task]
    classification: ClassVar[Task]
    transform: ClassVar[Task]
    name: str

class Head:
    def __init__(
        self, loss: Objective, classes: Labels, column_shaped: bool, needs_offset: bool
    ) -> None: ...
    task: Final[Task]
    link: Final[Link]
    classes: Final[Labels]
    column_shaped: Final[bool]
    needs_offset: Final[bool]

# Terms as plain data. cpp/model/kernel_expansion.hpp and forest.hpp explain the fields.
class EncodingFields(TypedDict):
    method: Literal["number", "one_hot", "table", "compressed"]
    flags_missing: bool
    values: Floats

class KernelFields(TypedDict):
    kind: Literal["kernel"]
    encodings: list[EncodingFields]
    centre: Floats
    scales: Floats
    mixing: Floats
    shape: str | None
    landmarks: Floats
    coefficients: Floats

class TreeFields(TypedDict):
    output: int
    feature: Array
    left: Array
    level_set: Array
    missing_left: Array
    threshold: Floats
    value: Floats
    cover: Floats
    level_sets: list[Array]

class ForestFields(TypedDict):
    kind: Literal["forest"]
    tables: list[tuple[int, Floats]]
    trees: list[TreeFields]

class Model:
    @staticmethod
    def from_bytes(data: bytes, /) -> Model: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def load(path: PathLike) -> Model: ...
    def save(self, path: PathLike) -> None: ...
    @staticmethod
    def constant(schema: Schema, head: Head, intercept: Sequence[float] | Floats) -> Model: ...
    @staticmethod
    def combine(
        models: Sequence[Model], weights: Sequence[float] | Floats, head: Head
    ) -> Model: ...
    schema: Final[Schema]
    head: Final[Head]
    outputs: Final[int]
    intercept: Final[Floats]
    def describe_terms(self) -> list[KernelFields | ForestFields]: ...
    def predict(
        self, table: Table, offsets: Floats | None, output: Output, jobs: int
    ) -> Floats: ...

class RowPredictor:
    def __init__(self, model: Model, reader: object, /) -> None: ...
    def predict_one(self, row: Any, /, *, offset: Any = None) -> Any: ...
    def predict_proba_one(self, row: Any, /, *, offset: Any = None) -> Floats: ...
