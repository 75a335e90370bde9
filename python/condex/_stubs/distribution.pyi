from collections.abc import Sequence
from typing import ClassVar, Final

from condex._stubs.data import Dataset, Table
from condex._stubs.model import Model
from condex._typing import Array, Floats

class Domain:
    real: ClassVar[Domain]
    positive: ClassVar[Domain]
    share: ClassVar[Domain]

class Support:
    def __init__(
        self, domain: Domain, negated: bool, whole: bool, has_zero: bool, has_one: bool
    ) -> None: ...
    domain: Final[Domain]
    negated: Final[bool]
    whole: Final[bool]
    has_zero: Final[bool]
    has_one: Final[bool]

class Family:
    max_components: ClassVar[int]
    def __init__(self, support: Support, accumulates: bool) -> None: ...
    def copy(self) -> Family: ...
    support: Final[Support]
    components: int
    min_rate: float
    max_rate: float
    min_width: float
    guard_weight: float
    guard_width: float
    def latent_rates(self, means: Floats, exposures: Floats, /) -> Floats: ...
    def log_likelihoods(
        self,
        means: Floats,
        exposures: Floats,
        targets: Floats,
        events: Array,
        parameters: Floats,
        jobs: int,
        /,
    ) -> Floats: ...
    def levels(
        self, means: Floats, exposures: Floats, targets: Floats, parameters: Floats, jobs: int, /
    ) -> Floats: ...

def outer_product_step(
    terms: Floats, precisions: Floats, gradient: Floats, jobs: int, /
) -> tuple[Floats, float]: ...
def with_distribution(
    mean: Model,
    data: Dataset,
    family: Family,
    signals: Sequence[Model],
    ramps: Sequence[tuple[int, float, float]],
    coefficients: Floats,
    horizon: tuple[int, float, float] | None,
    calibration: Floats,
    jobs: int,
    /,
) -> Model: ...
def row_quantiles(
    model: Model, table: Table, offsets: Floats | None, levels: Floats, jobs: int, /
) -> Floats: ...
def row_draws(
    model: Model,
    table: Table,
    offsets: Floats | None,
    uniforms: Floats,
    normals: Floats,
    jobs: int,
    /,
) -> Floats: ...
def row_cdfs(
    model: Model, table: Table, offsets: Floats | None, values: Floats, jobs: int, /
) -> Floats: ...
def row_log_densities(
    model: Model, table: Table, offsets: Floats | None, values: Floats, jobs: int, /
) -> Floats: ...
def row_intervals(
    model: Model, table: Table, offsets: Floats | None, coverage: float, jobs: int, /
) -> Floats: ...
def row_quadratures(
    model: Model, table: Table, offsets: Floats | None, begin: int, end: int, jobs: int, /
) -> Floats: ...
