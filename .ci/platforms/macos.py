"""Compiles and links the core, the extension and the C library for macOS. Nothing runs them here.

./run platform macos [ARCHITECTURE...]   arm64 and x86_64, unless one is named
"""

import re
import subprocess
import sys
import zipfile

from _steps import (
    MACOS_VERSION,
    PYTHON_VERSION,
    ROOT,
    apt_install,
    build_wheel,
    folder_of,
    foreign_python,
)

# Apple's name for each, zig's and conda's.
ARCHITECTURES = {"arm64": ("aarch64", "osx-arm64"), "x86_64": ("x86_64", "osx-64")}


def build(architecture):
    cpu, conda_platform = ARCHITECTURES[architecture]
    folder = folder_of(f"macos/{architecture}")
    prefix = foreign_python(folder, conda_platform)
    definitions = {
        "CMAKE_TOOLCHAIN_FILE": ROOT / "cmake" / "zig.cmake",
        "ZIG_TARGET": f"{cpu}-macos.{MACOS_VERSION}",
        # Optimizing code that will not run would take most of the time.
        "CMAKE_CXX_FLAGS_RELEASE": "-O0 -DNDEBUG",
        "Python_INCLUDE_DIR": prefix / "include" / f"python{PYTHON_VERSION}",
        "PYTHON_MODULE_EXTENSION": f".cpython-{PYTHON_VERSION.replace('.', '')}-darwin.so",
    }
    wheel = build_wheel(folder, definitions, f"macosx-{MACOS_VERSION}-{architecture}")
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if name.endswith((".so", ".dylib"))]
        return [archive.extract(name, wheel.parent) for name in names]


def require_linked(binaries):
    """An extension's link leaves any missing symbol to be found at import, so look for them."""
    for binary in binaries:
        symbols = subprocess.check_output(["llvm-nm", "-m", "--undefined-only", binary], text=True)
        late = re.findall(r"external (\S+)(?: \(dynamically.*)?$", symbols, re.MULTILINE)
        missing = [name for name in late if not re.match("__?Py", name)]
        assert not missing, f"{binary} lacks {missing}"
        print("linked", binary)


def main():
    apt_install("llvm")
    for architecture in sys.argv[1:] or ARCHITECTURES:
        require_linked(build(architecture))


if __name__ == "__main__":
    main()
