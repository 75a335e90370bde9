"""Builds the targets of tests/native, against the libraries of the editable build."""

import os
import subprocess
import sysconfig
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest
from filelock import FileLock

BUILD = Path(__file__).parents[1] / "build" / "editable"


def built(target):
    """The target's folder. `./run platform` builds them all first, and sets CONDEX_BUILD."""
    if "CONDEX_BUILD" in os.environ:
        return Path(os.environ["CONDEX_BUILD"], "tests", "native")
    if not BUILD.is_dir():
        pytest.skip("needs the build folder that ./run test makes")
    # Other test processes may ask at the same time.
    with FileLock(BUILD / "internals.lock"):
        subprocess.run(["cmake", "--build", BUILD, "--target", target], check=True)
    return BUILD / "tests" / "native"


@cache
def internals():
    name = "_internals" + sysconfig.get_config_var("EXT_SUFFIX")
    spec = spec_from_file_location("_internals", built("_internals") / name)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
