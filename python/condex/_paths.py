"""Paths: those that users give, and that of the C library."""

import os
from typing import TypeAlias

from condex import _core

PathLike: TypeAlias = str | os.PathLike[str]


def c_api_prefix() -> str:
    """The folder that holds include/condex.h, lib/libcondex.so and lib/cmake/condex."""
    return os.path.dirname(_core.__file__)
