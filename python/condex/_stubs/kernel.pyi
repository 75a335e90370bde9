from collections.abc import Sequence
from typing import ClassVar, Final

from condex._stubs.blend import Split
from condex._stubs.data import Dataset, Schema, Table
from condex._stubs.model import Head, Model
from condex._typing import Array, Floats

class KernelShape:
    __members__: ClassVar[dict[str, KernelShape]]
    name: Final[str]

class Precision:
    __members__: ClassVar[dict[str, Precision]]
    name: Final[str]

class DesignOptions:
    shape: KernelShape | None
    n_landmarks: int | None
    max_landmarks: int
    max_coordinates: int
    stands_in: bool
    ignores_drift: bool
    standardize: bool
    def __init__(self) -> None: ...
    def copy(self) -> DesignOptions: ...
    def use_method(self, name: str, /) -> None: ...
    def use_landmarks(self, table: Table, schema: Schema, /) -> None: ...
    def use_median_scale(self) -> None: ...
    def use_length_scales(self, scales: Sequence[float], /) -> None: ...

class NewtonOptions:
    def __init__(
        self,
        classic: bool = ...,
        fit_intercept: bool = ...,
        tol: float = ...,
        prediction_tol: float = ...,
        max_iter: int = ...,
        precision: Precision | None = ...,
        seed: int = ...,
    ) -> None: ...

class Mahalanobis:
    centre: Final[Floats]
    scales: Final[Floats]
    mixing: Final[Floats]

class KernelExpansion:
    def decompress(self, features: Floats, /) -> Floats: ...
    metric: Final[Mahalanobis]
    shape: Final[KernelShape]
    precision: Final[Precision]
    landmark_rows: Final[Array]
    landmarks: Final[Floats]
    coefficients: Final[Floats]

class KernelChoices: ...

class KernelFit:
    model: Final[Model]
    expansion: Final[KernelExpansion]
    penalty: Final[float]
    choices: Final[KernelChoices]
    direct: Final[bool]
    start_residual: Final[float]
    history: Final[dict[str, Array]]
    stop_reason: Final[str]
    scores: Final[Floats]
    equations: Final[tuple[Floats, Floats]]

def batch_contents(data: Dataset, jobs: int, /) -> tuple[Floats, Schema]: ...
def normal_equations(model: Model, data: Dataset, jobs: int, /) -> tuple[Floats, Floats]: ...
def solve_normal_equations(
    model: Model,
    gram: Floats,
    gradient: Floats,
    penalty: float,
    fit_intercept: bool,
    precision: Precision | None,
    probed: Dataset,
    jobs: int,
    /,
) -> tuple[Model, KernelExpansion, Floats]: ...
def fit_kernel(
    data: Dataset,
    judges: Sequence[Split],
    teachers: Sequence[Split],
    random: bool,
    head: Head,
    kernel: object,
    jobs: int,
    callback: object,
) -> KernelFit: ...
