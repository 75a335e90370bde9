"""Reads the kernel parameters that the transformers share."""

import math
from numbers import Real
from typing import Any, NamedTuple

from condex import _core
from condex._input import checks
from condex._input.kernel_parameters import read_length_scales
from condex._input.tables import open_table
from condex._nystroem.foreign import ForeignKernel, ForeignSpace, is_wide_sparse
from condex._nystroem.native import BuiltInKernel, NativeSpace
from condex._nystroem.space import Space
from condex._typing import TableLike

_INNER_PRODUCTS = ("linear", "poly", "polynomial")
_FOREIGN = ("cosine", "chi2", "precomputed")
_BUILT_IN = (*_core.KernelShape.__members__, "laplacian", *_INNER_PRODUCTS)


def is_built_in(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel in _BUILT_IN


class KernelParameters(NamedTuple):
    kernel: Any
    gamma: float | None
    length_scale: Any
    degree: float | None
    coef0: float | None
    kernel_params: dict[str, Any] | None

    def space(self, X: TableLike, jobs: int) -> Space:
        """The rows of X under this kernel."""
        self._check()
        if not is_built_in(self.kernel):
            gamma = (
                {"gamma": self.gamma} if self.gamma is not None and self.kernel == "chi2" else {}
            )
            return ForeignSpace(X, ForeignKernel(self.kernel, self.kernel_params or gamma), jobs)
        width = open_table(X).width
        if is_wide_sparse(X) and self.length_scale is None and "matern" not in self.kernel:
            parameters = {"gamma": self._gamma(width), "filter_params": True}
            parameters["degree"], parameters["coef0"] = self._power()
            return ForeignSpace(X, ForeignKernel(self.kernel, parameters), jobs)
        space = NativeSpace(X, self._built_in(width), jobs)
        if self.gamma is None and self.length_scale is None and self.kernel not in _INNER_PRODUCTS:
            space.standardize_if_far_apart()
        return space

    def _check(self) -> None:
        named = not callable(self.kernel)
        if named:
            checks.option("kernel", self.kernel, _BUILT_IN + _FOREIGN)
        if self.kernel_params and named:
            raise ValueError("kernel_params is for a callable kernel; set gamma, degree or coef0")
        if self.kernel_params is not None and not isinstance(self.kernel_params, dict):
            raise ValueError(f"kernel_params must be a dict, not {self.kernel_params!r}")
        if self.gamma is not None:
            checks.real("gamma", self.gamma, 1e-280, 1e280)
            if self.length_scale is not None:
                raise ValueError("give gamma or length_scale, not both")
            if not named:
                raise ValueError("a callable kernel takes kernel_params, not gamma")
            if "matern" in self.kernel:
                raise ValueError(f"kernel={self.kernel!r} takes length_scale, not gamma")
        has_scale = is_built_in(self.kernel) and self.kernel not in _INNER_PRODUCTS
        if self.length_scale is not None and not has_scale:
            raise ValueError(f"kernel={self.kernel!r} has no length_scale")

    def _gamma(self, width: int) -> float:
        return 1 / max(width, 1) if self.gamma is None else float(self.gamma)

    def _power(self) -> tuple[int, float]:
        """A fractional degree or a negative coef0 would not be a kernel."""
        degree: Any = 3 if self.degree is None else self.degree
        if isinstance(degree, Real) and float(degree).is_integer():
            degree = round(degree)
        offset = 1.0 if self.coef0 is None else checks.real("coef0", self.coef0)
        return checks.integer("degree", degree, 1), offset

    def _built_in(self, width: int) -> BuiltInKernel:
        gamma = self._gamma(width)
        if self.kernel == "linear":
            return BuiltInKernel("polynomial", [1.0] * width)
        if self.kernel in _INNER_PRODUCTS:
            return BuiltInKernel("polynomial", [1 / math.sqrt(gamma)] * width, *self._power())
        if self.length_scale is None:
            scale = 1 / gamma if self.kernel == "laplacian" else 1 / math.sqrt(2 * gamma)
            return BuiltInKernel(self.kernel, [scale] * width)
        if isinstance(self.length_scale, str):
            checks.option("length_scale", self.length_scale, ["median"])
            return BuiltInKernel(self.kernel, [])
        return BuiltInKernel(self.kernel, read_length_scales(self.length_scale, width))
