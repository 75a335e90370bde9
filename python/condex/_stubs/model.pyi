from collections.abc import Sequence
from typing import Any, ClassVar, Final, Literal, TypedDict

from condex._stubs.data import Dataset, Labels, Link, Objective, Schema, Table
from condex._typing import Array, Floats, PathLike

class Output:
    scores: ClassVar[Output]
    prediction: ClassVar[Output]
    probabilities: ClassVar[Output]
    unit_scores: ClassVar[Output]

class Task:
    regression: ClassVar[Task]
    classification: ClassVar[Task]
    transform: ClassVar[Task]
    name: str

class Head:
    def __init__(
        self,
        loss: Objective,
        classes: Labels,
        column_shaped: bool,
        needs_offset: bool,
        several_labels: bool = False,
    ) -> None: ...
    task: Final[Task]
    link: Final[Link]
    classes: Final[Labels]
    column_shaped: Final[bool]
    needs_offset: Final[bool]
    several_labels: Final[bool]
    threshold: Final[float | None]

class Method:
    number: ClassVar[Method]
    one_hot: ClassVar[Method]
    table: ClassVar[Method]
    compressed: ClassVar[Method]
    circle: ClassVar[Method]

class Encoding:
    def __init__(
        self,
        column: int,
        method: Method,
        values: Sequence[float] | Floats,
        flags_missing: bool = False,
        lowest: float = ...,
        highest: float = ...,
    ) -> None: ...

class Encoder:
    def __init__(self, schema: Schema, encodings: Sequence[Encoding]) -> None: ...
    features: Final[int]
    def encode(self, data: Dataset) -> Floats: ...

# Terms as plain data. The headers in cpp/model explain the fields.
class EncodingFields(TypedDict):
    column: int
    method: Literal["number", "one_hot", "table", "compressed", "circle"]
    flags_missing: bool
    values: Floats
    lowest: float
    highest: float
    sentinel: float | None

class LinearFields(TypedDict):
    kind: Literal["linear"]
    encodings: list[EncodingFields]
    centre: Floats
    coefficients: Floats
    # The number's column, the category's, the centre, the table, and the number's two bounds.
    slopes: list[tuple[int, int, float, Floats, float, float]]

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
    values: Floats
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
    def linear(
        schema: Schema,
        head: Head,
        intercept: Sequence[float] | Floats,
        encoder: Encoder,
        centre: Floats,
        coefficients: Floats,
        slopes: Sequence[tuple[int, int, float, Floats, float, float]] = (),
    ) -> Model: ...
    @staticmethod
    def combine(
        models: Sequence[Model], weights: Sequence[float] | Floats, head: Head
    ) -> Model: ...
    schema: Final[Schema]
    head: Final[Head]
    outputs: Final[int]
    intercept: Final[Floats]
    term_count: Final[int]
    def describe_terms(
        self, forests: bool = True
    ) -> list[KernelFields | ForestFields | LinearFields]: ...
    def leaf_counts(self) -> list[int]: ...
    def with_intercept(self, intercept: Sequence[float] | Floats) -> Model: ...
    def with_threshold(self, threshold: float | None) -> Model: ...
    def with_strict(self) -> Model: ...
    def predict(
        self, table: Table, offsets: Floats | None, output: Output, jobs: int
    ) -> Floats: ...

class RowPredictor:
    def __init__(self, model: Model, reader: object, /) -> None: ...
    def predict_one(self, row: Any, /, *, offset: Any = None) -> Any: ...
    def predict_proba_one(self, row: Any, /, *, offset: Any = None) -> Floats: ...
