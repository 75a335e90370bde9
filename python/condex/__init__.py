"""Conditional expectations E[Y | X] from tables.

Importing the package and serving a `Model` need NumPy alone. The estimators, which need
scikit-learn, load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from condex._config import __version__, c_api_prefix, show_config
from condex._core import ModelFileError
from condex._model import Model, load

if TYPE_CHECKING:
    from condex._convert import convert
    from condex._diagnostics import diagnose, effects
    from condex._estimators.blend import Classifier, Regressor
    from condex._estimators.boosting import BoostingClassifier, BoostingRegressor
    from condex._estimators.distribution import ConditionalDistribution
    from condex._estimators.kernel import KernelClassifier, KernelRegressor
    from condex._estimators.kernel_cca import KernelCCA
    from condex._estimators.kernel_pca import KernelPCA
    from condex._estimators.landmark_curve import landmark_curve
    from condex._estimators.nystroem import Nystroem
    from condex._input.batches import Batches

_LAZY_MODULES = {
    "Batches": "_input.batches",
    "BoostingClassifier": "_estimators.boosting",
    "BoostingRegressor": "_estimators.boosting",
    "Classifier": "_estimators.blend",
    "ConditionalDistribution": "_estimators.distribution",
    "KernelCCA": "_estimators.kernel_cca",
    "KernelClassifier": "_estimators.kernel",
    "KernelPCA": "_estimators.kernel_pca",
    "KernelRegressor": "_estimators.kernel",
    "Nystroem": "_estimators.nystroem",
    "Regressor": "_estimators.blend",
    "convert": "_convert",
    "diagnose": "_diagnostics",
    "effects": "_diagnostics",
    "landmark_curve": "_estimators.landmark_curve",
}
_SUBMODULES = ("dask", "plot", "reference")

__all__ = [
    "Batches",
    "BoostingClassifier",
    "BoostingRegressor",
    "Classifier",
    "ConditionalDistribution",
    "KernelCCA",
    "KernelClassifier",
    "KernelPCA",
    "KernelRegressor",
    "Model",
    "ModelFileError",
    "Nystroem",
    "Regressor",
    "__version__",
    "c_api_prefix",
    "convert",
    "diagnose",
    "effects",
    "landmark_curve",
    "load",
    "show_config",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"condex.{name}")
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'condex' has no attribute {name!r}")
    return getattr(import_module(f"condex.{_LAZY_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
