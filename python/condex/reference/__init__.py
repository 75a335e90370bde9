"""condex's methods in plain NumPy: a specification, the tests' oracle and the baseline for speed.

They take dense arrays of finite numbers.
"""

from condex.reference.kernel import KernelModel, fit_kernel, kernel_matrix, kmeans

__all__ = ["KernelModel", "fit_kernel", "kernel_matrix", "kmeans"]
