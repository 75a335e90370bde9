"""condex's methods in plain NumPy: a specification, the tests' oracle and the baseline for speed.

They take dense arrays of finite numbers.
"""

from condex.reference.boosting import BoostedModel, fit_boosting
from condex.reference.kernel import KernelModel, fit_kernel, kernel_matrix, kmeans
from condex.reference.nystroem import FeatureMap, fit_kernel_pca, fit_nystroem

__all__ = [
    "BoostedModel",
    "FeatureMap",
    "KernelModel",
    "fit_boosting",
    "fit_kernel",
    "fit_kernel_pca",
    "fit_nystroem",
    "kernel_matrix",
    "kmeans",
]
