import subprocess

import pytest

from internals import built


@pytest.fixture(scope="module")
def checks():
    return built("executor_checks") / "executor_checks"


@pytest.mark.parametrize(
    "name", ["order", "stall", "exceptions", "cancellation", "nesting", "callers"]
)
def test_the_executor(checks, name):
    subprocess.run([checks, name], check=True, timeout=120)
