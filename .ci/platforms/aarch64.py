"""Cross-builds the wheel for Linux on arm64, and tests it in an arm64 CPython under qemu.

./run platform aarch64 [ARGS]   ARGS go to pytest, in place of the core's tests
"""

import shlex
import sys
from functools import partial

from _exchange import require_same_answers
from _steps import (
    PYTHON_VERSION,
    apt_install,
    build_wheel,
    folder_of,
    foreign_python,
    install_for,
    run,
)

# The CPU of AWS Graviton2 and Ampere Altra. qemu's default has SVE, which is slow to emulate.
QEMU = "qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu"
CORE_TESTS = [
    "tests/frozen",
    "tests/native",
    "tests/linalg",
    "tests/tree/test_forest.py",
    "tests/tree/test_growing.py",
    "tests/kernel/test_solver.py",
    # These have 30,000 rows, which take many minutes to emulate. tests/native has a smaller one.
    "--deselect=tests/kernel/test_solver.py::test_the_sketched_solve_reaches",
    "--deselect=tests/kernel/test_solver.py::test_the_solver_widens",
]


def emulated_python(prefix):
    """A script that Python takes for its own executable, so that its children are emulated too."""
    script, binary = prefix / "bin" / "python-qemu", prefix / "bin" / f"python{PYTHON_VERSION}"
    script.write_text(f'#!/bin/sh\nexec {QEMU} -0 "$0" {shlex.quote(str(binary))} "$@"\n')
    script.chmod(0o755)
    return script


def main():
    apt_install("g++-aarch64-linux-gnu", "qemu-user")
    folder = folder_of("aarch64")
    prefix = foreign_python(folder, "linux-aarch64")
    definitions = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_CXX_COMPILER": "aarch64-linux-gnu-g++",
        "Python_INCLUDE_DIR": prefix / "include" / f"python{PYTHON_VERSION}",
        "PYTHON_MODULE_EXTENSION": f".{sys.implementation.cache_tag}-aarch64-linux-gnu.so",
    }
    wheel = build_wheel(folder, definitions, "linux-aarch64", also=["_internals"])
    site_packages = prefix / "lib" / f"python{PYTHON_VERSION}" / "site-packages"
    libraries = ["pandas", "pytest", "filelock", "hypothesis"]
    install_for("aarch64-manylinux_2_36", site_packages, wheel, *libraries)
    # The bytecode is the same on every CPU, and compiling it under emulation takes minutes.
    run(sys.executable, "-m", "compileall", "-qq", "-j0", "-x", "/tests?/", site_packages.parent)
    variables = {"CONDEX_BUILD": folder / "cmake", "OPENBLAS_NUM_THREADS": 1}
    python = partial(run, emulated_python(prefix), **variables)
    python("-m", "pytest", "-ra", *sys.argv[1:] or CORE_TESTS)
    require_same_answers(folder, python)


if __name__ == "__main__":
    main()
