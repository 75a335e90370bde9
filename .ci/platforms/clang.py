"""Builds with Clang and libc++, as a Mac does, and runs the tests without OpenMP and with LLVM's.

./run platform clang [ARGS]   ARGS go to pytest
"""

import sys
from functools import partial

from _exchange import require_same_answers
from _steps import apt_install, build_wheel, folder_of, run

PACKAGES = ["clang-19", "libc++-19-dev", "libc++abi-19-dev", "libomp-19-dev"]
# Other wheels load libstdc++, whose symbols for exceptions would take the place of some of a shared
# libc++'s, and a throw would then crash.
PRIVATE_RUNTIME = "-static-libstdc++ -Wl,--exclude-libs,ALL"
TOOLCHAIN = {
    "CMAKE_CXX_COMPILER": "clang++-19",
    "CMAKE_CXX_FLAGS": "-stdlib=libc++",
    "CMAKE_MODULE_LINKER_FLAGS": PRIVATE_RUNTIME,
    "CMAKE_SHARED_LINKER_FLAGS": PRIVATE_RUNTIME,
}
PROCESSES = ["-n", "auto", "--maxprocesses", "4", "--dist", "worksteal"]


def main():
    apt_install(*PACKAGES)
    folder = folder_of("clang")
    venv = folder / "venv"
    run("uv", "venv", "--quiet", "--allow-existing", "--python", sys.executable, venv)
    install = partial(run, "uv", "pip", "install", "--quiet", "--python", venv)
    install("--group", "test")
    variables = {"CONDEX_BUILD": folder / "cmake", "CC": "clang-19", "OPENBLAS_NUM_THREADS": 1}
    python = partial(run, venv / "bin" / "python", **variables)
    # Only cpp/base/cpus.cpp is compiled twice.
    for openmp in False, True:
        definitions = TOOLCHAIN | {"CONDEX_OPENMP": openmp}
        wheel = build_wheel(folder, definitions, also=["_internals", "executor_checks"])
        install("--reinstall-package", "condex", wheel)
        check = f"import condex; condex.show_config(); assert condex._core.has_openmp is {openmp}"
        python("-c", check)
        python("-m", "pytest", "-ra", *PROCESSES, *sys.argv[1:])
    require_same_answers(folder, python)


if __name__ == "__main__":
    main()
