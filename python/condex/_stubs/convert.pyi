from collections.abc import Sequence
from typing import Any

from condex._stubs.data import Labels, Link
from condex._stubs.model import Model
from condex._typing import Floats

max_set_levels: int

def forest_model(
    names: Sequence[str],
    levels: Sequence[Labels | None],
    link: Link,
    classes: Labels | None,
    intercept: Sequence[float] | Floats,
    tables: Sequence[tuple[int, Floats]],
    trees: Sequence[tuple[int, list[Any], Floats]],
    absent_is_missing: bool = False,
) -> Model: ...
