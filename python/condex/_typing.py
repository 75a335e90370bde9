"""Type aliases."""

import os
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Indices: TypeAlias = np.ndarray[Any, np.dtype[np.intp]]
PathLike: TypeAlias = str | os.PathLike[str]

# An array, a nested list, a SciPy sparse matrix, or a pandas, polars or Arrow frame.
TableLike: TypeAlias = Any
# An array, a list, or a pandas, polars or Arrow column.
ColumnLike: TypeAlias = Any
