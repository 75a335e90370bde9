"""Builds and loads tests/native/internals.cpp, against the libraries of the editable build."""

import fcntl
import subprocess
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[1] / "build" / "editable"


@cache
def internals():
    if not BUILD.is_dir():
        pytest.skip("needs the build folder that ./run test makes")
    # Other test processes may ask at the same time.
    with (BUILD / "internals.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["cmake", "--build", BUILD, "--target", "_internals"], check=True)
    spec = spec_from_file_location("_internals", BUILD / "tests" / "native" / "_internals.so")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
