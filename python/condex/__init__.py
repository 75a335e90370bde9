"""Conditional expectations E[Y | X] from tables.

Importing the package and serving a `Model` need NumPy alone. The estimators, which need
scikit-learn, load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from condex._config import __version__, show_config
from condex._core import ModelFileError
from condex._model import Model, load
from condex._paths import c_api_prefix

if TYPE_CHECKING:
    from condex._estimators.boosting import BoostingClassifier, BoostingRegressor
    from condex._estimators.kernel import KernelClassifier, KernelRegressor

_LAZY_MODULES = {
    "Classifier": "_estimators.blend",
    "Regressor": "_estimators.blend",
    "ConditionalDistribution": "_estimators.distribution",
    "KernelCCA": "_estimators.kernel_cca",
    "KernelPCA": "_estimators.kernel_pca",
    "Nystroem": "_estimators.nystroem",
    "landmark_curve": "_estimators.landmark_curve",
    "diagnose": "_diagnostics",
    "BoostingClassifier": "_estimators.boosting",
    "BoostingRegressor": "_estimators.boosting",
    "KernelClassifier": "_estimators.kernel",
    "KernelRegressor": "_estimators.kernel",
}
_SUBMODULES = ("plot", "reference")

__all__ = [
    "BoostingClassifier",
    "BoostingRegressor",
    "KernelClassifier",
    "KernelRegressor",
    "Model",
    "ModelFileError",
    "__version__",
    "c_api_prefix",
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
