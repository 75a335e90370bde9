import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CORE = HERE.parents[1] / "cpp"


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    program = tmp_path_factory.mktemp("executor") / "checks"
    names = ["cpus", "executor", "resources", "thread_pool"]
    sources = [CORE / "base" / f"{name}.cpp" for name in names]
    sources += (CORE / "base" / "platform").glob("*.cpp")
    flags = ["-std=c++20", "-fopenmp", f"-I{CORE}", "-o", program]
    subprocess.run(["c++", *flags, HERE / "executor_checks.cpp", *sources], check=True)
    return program


@pytest.mark.parametrize(
    "name", ["order", "stall", "exceptions", "cancellation", "nesting", "callers"]
)
def test_the_executor(checks, name):
    subprocess.run([checks, name], check=True, timeout=120)
