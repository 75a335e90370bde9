"""Type aliases."""

import os
from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]
type Floats = np.ndarray[Any, np.dtype[np.float64]]
type Indices = np.ndarray[Any, np.dtype[np.intp]]
type PathLike = str | os.PathLike[str]

# An array, a nested list, a SciPy sparse matrix, or a pandas, polars or Arrow frame.
type TableLike = Any
# An array, a list, or a pandas, polars or Arrow column.
type ColumnLike = Any
