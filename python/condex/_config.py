"""What this installation runs on."""

import os
import sys
import warnings
from numbers import Integral

from condex import _core

__version__ = "0.2.0"


def show_config() -> None:
    """Print the version, the instruction set in use and the default number of threads."""
    supported = ", ".join(_core.supported_instruction_sets())
    print(f"condex {__version__}, built with compiler {_core.compiler}")
    print(f"instruction set: {_core.instruction_set()} (this CPU runs: {supported})")
    print(f"threads: {_core.threads(0)}")
    print(f"OpenMP: {'yes' if _core.has_openmp else 'none, so threadpoolctl sets no limit'}")


def c_api_prefix() -> str:
    """The folder that holds include/condex.h, the C library in lib, and lib/cmake/condex."""
    return os.path.dirname(_core.__file__)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Points at the user's line, past condex and the wrappers that scikit-learn puts on methods."""
    packages = filter(None, map(sys.modules.get, ("condex", "sklearn")))
    folders = tuple(os.path.dirname(package.__file__ or "") + os.sep for package in packages)
    warnings.warn(message, category, skip_file_prefixes=folders)


def native_jobs(n_jobs: int | None) -> int:
    """`n_jobs` as the core takes it, where 0 stands for None."""
    if n_jobs is None:
        return 0
    if not isinstance(n_jobs, int | Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}")
    return max(-(2**20), min(int(n_jobs), 2**20))
