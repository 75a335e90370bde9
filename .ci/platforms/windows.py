"""Cross-builds the wheel for Windows on x86-64, and tries it in a Windows CPython under Wine.

./run platform windows [ARGS]   ARGS go to pytest
"""

import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import ziglang
from _exchange import require_same_answers
from _steps import (
    PYTHON_VERSION,
    ROOT,
    apt_install,
    build_wheel,
    folder_of,
    foreign_python,
    install_for,
    run,
)

FOLDER = folder_of("windows")
TAG = PYTHON_VERSION.replace(".", "")
TOOLCHAIN = {"CMAKE_TOOLCHAIN_FILE": ROOT / "cmake" / "zig.cmake"}
WINE = {
    "WINEPREFIX": FOLDER / "wine",
    "WINEDEBUG": "-all",
    # Microsoft's own C runtime; no offer to install .NET or a browser; no debugger to wait for; and
    # no propsys, in which Python's `platform` module would reach a function that Wine 8 lacks.
    "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,winedbg.exe,propsys=",
    "OPENBLAS_NUM_THREADS": 1,
}
SYSTEM_DLLS = r"api-ms-win-.*|(advapi32|kernel32|ntdll)\.dll"


def wine(*command, **options):
    """Python there cannot start with a file as a standard stream, so all three are pipes."""
    piped = ["bash", "-o", "pipefail", "-c", ': | wine "$@" 2>&1 | cat', "wine"]
    run(*piped, *command, **options, **WINE)


def on_wine(path):
    return "Z:" + str(path).replace("/", "\\")


def set_up_wine(prefix):
    wine("winecfg", "-v", "win10")
    zig = [
        Path(ziglang.__path__[0], "zig"),
        "cc",
        "-target",
        "x86_64-windows-gnu",
        "-shared",
        "-O2",
        "-g0",
    ]
    source = Path(__file__).with_name("bcryptprimitives.c")
    run(*zig, source, "-o", "bcryptprimitives.dll", cwd=prefix)
    # Wine 8 aborts in this function. Without it, `shutil` copies files by itself.
    (prefix / "Lib" / "sitecustomize.py").write_text("import _winapi\ndel _winapi.CopyFile2\n")


def require_self_contained(package):
    for library in [*package.glob("*.pyd"), *package.rglob("*.dll")]:
        headers = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", library], text=True)
        for name in map(str.lower, re.findall(r"DLL Name: (\S+)", headers)):
            at_hand = name == f"python{TAG}.dll" or library.with_name(name).exists()
            assert at_hand or re.fullmatch(SYSTEM_DLLS, name), f"{library} needs {name}"


def try_c_example(package):
    """With no Python at hand, on a file from Linux whose name is in no one code page."""
    build = FOLDER / "example"
    definitions = TOOLCHAIN | {"Python_EXECUTABLE": sys.executable, "CMAKE_PREFIX_PATH": package}
    options = [f"-D{name}={value}" for name, value in definitions.items()]
    shutil.rmtree(build, ignore_errors=True)
    run("cmake", "-GNinja", "-S", "examples/c", "-B", build, "-DCMAKE_BUILD_TYPE=Release", *options)
    run("cmake", "--build", build)
    shutil.copy(ROOT / "tests/frozen/version1/forest.cdx", build / "Łódź 東京.cdx")
    check = """if True:
        import subprocess, condex
        path, row = "Łódź 東京.cdx", [0.5, 2, "Oslo", 10]
        printed = subprocess.check_output(["predict.exe", path, *map(str, row)])
        assert float(printed) == condex.load(path).predict_one(row), printed
    """
    wine(FOLDER / "python" / "python.exe", "-c", check, cwd=build)


def main():
    apt_install("wine", "wine64", "binutils-mingw-w64-x86-64")
    os.environ["LC_ALL"] = "C.UTF-8"  # How Wine reads the names of files.
    prefix = foreign_python(FOLDER, "win-64")
    definitions = TOOLCHAIN | {
        "Python_INCLUDE_DIR": prefix / "include",
        "Python_LIBRARY": prefix / "libs" / f"python{TAG}.lib",
        "PYTHON_MODULE_EXTENSION": f".cp{TAG}-win_amd64.pyd",
    }
    wheel = build_wheel(FOLDER, definitions, "win_amd64", also=["_internals", "executor_checks"])
    site_packages, python = prefix / "Lib" / "site-packages", prefix / "python.exe"
    install_for("x86_64-pc-windows-msvc", site_packages, wheel, "pip", "--group", "test")
    set_up_wine(prefix)
    # Windows's own pip must accept the wheel, too.
    wine(python, "-m", "pip", "install", "--no-index", "--no-deps", "--force-reinstall", wheel)
    require_self_contained(site_packages / "condex")
    wine(python, "-c", "import condex; condex.show_config()")
    try_c_example(site_packages / "condex")
    wine(python, "examples/quickstart.py")
    # WINEPATH leads executor_checks.exe to the loops.
    variables = {"CONDEX_BUILD": on_wine(FOLDER / "cmake"), "WINEPATH": on_wine(FOLDER / "cmake")}
    processes = ["-n", str(min(4, os.process_cpu_count())), "--dist", "worksteal"]
    wine(python, "-m", "pytest", "-ra", *processes, *sys.argv[1:], PYTHONUTF8=1, **variables)
    require_same_answers(FOLDER, partial(wine, python, PYTHONUTF8=1))


if __name__ == "__main__":
    main()
