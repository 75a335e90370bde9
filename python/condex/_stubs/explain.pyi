from condex._stubs.data import Table
from condex._stubs.model import Model
from condex._typing import Floats

def explain(model: Model, table: Table, offsets: Floats | None, jobs: int) -> Floats: ...
def kernel_geometry(
    model: Model, table: Table, jobs: int
) -> list[tuple[Floats, Floats, Floats]]: ...
