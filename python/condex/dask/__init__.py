"""Fits and predictions on Dask arrays and frames. It needs `dask[distributed]`."""

from condex.dask._fit import fit
from condex.dask._predict import predict

__all__ = ["fit", "predict"]
