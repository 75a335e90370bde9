from collections.abc import Callable, Sequence
from typing import ClassVar

from condex._stubs.data import Dataset, Schema, Split, Table
from condex._stubs.model import Head, Model
from condex._typing import Array, Floats

class KernelShape:
    __members__: ClassVar[dict[str, KernelShape]]
    @property
    def name(self) -> str: ...

class Precision:
    __members__: ClassVar[dict[str, Precision]]
    @property
    def name(self) -> str: ...

class DesignOptions:
    shape: KernelShape | None
    n_landmarks: int | None
    most_landmarks: int
    most_coordinates: int
    ignores_drift: bool
    standardize: bool
    def __init__(self) -> None: ...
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
    @property
    def centre(self) -> Floats: ...
    @property
    def scales(self) -> Floats: ...
    @property
    def mixing(self) -> Floats: ...

class KernelExpansion:
    def decompress(self, features: Floats, /) -> Floats: ...
    @property
    def metric(self) -> Mahalanobis: ...
    @property
    def shape(self) -> KernelShape: ...
    @property
    def precision(self) -> Precision: ...
    @property
    def landmark_rows(self) -> Array: ...
    @property
    def landmarks(self) -> Floats: ...
    @property
    def coefficients(self) -> Floats: ...

class KernelFit:
    @property
    def model(self) -> Model: ...
    @property
    def expansion(self) -> KernelExpansion: ...
    @property
    def penalty(self) -> float: ...
    @property
    def direct(self) -> bool: ...
    @property
    def start_residual(self) -> float: ...
    @property
    def history(self) -> dict[str, Array]: ...
    @property
    def stop_reason(self) -> str: ...
    @property
    def scores(self) -> Floats: ...
    @property
    def equations(self) -> tuple[Floats, Floats]: ...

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
    splits: Sequence[Split],
    head: Head,
    design: DesignOptions,
    newton: NewtonOptions,
    penalty: float | None,
    jobs: int,
    progress: Callable[[str, int, int], None] | None,
    keeps_scores: bool = ...,
    keeps_equations: bool = ...,
    shared_units: bool = ...,
    hopeless: float = ...,
) -> KernelFit | None: ...
