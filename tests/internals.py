"""Builds and loads tests/native/internals.cpp, against the libraries of the editable build."""

import os
import subprocess
import sysconfig
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest
from filelock import FileLock

BUILD = Path(__file__).parents[1] / "build" / "editable"


def built_here():
    if not BUILD.is_dir():
        pytest.skip("needs the build folder that ./run test makes")
    # Other test processes may ask at the same time.
    with FileLock(BUILD / "internals.lock"):
        subprocess.run(["cmake", "--build", BUILD, "--target", "_internals"], check=True)
    return BUILD


@cache
def internals():
    """`./run platform` builds it beforehand, and names that build's folder in CONDEX_BUILD."""
    build = Path(os.environ.get("CONDEX_BUILD") or built_here())
    name = "_internals" + sysconfig.get_config_var("EXT_SUFFIX")
    spec = spec_from_file_location("_internals", build / "tests" / "native" / name)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
