"""The steps that the recipes in this folder share. `./run platform NAME` runs NAME.py on Debian.

A recipe keeps all that it makes in build/NAME, so that a second run compiles only what changed.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
MACOS_VERSION = "14.0"


def folder_of(name):
    folder = ROOT / "build" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run(*command, cwd=ROOT, **variables):
    """Runs a command, with `variables` added to its environment."""
    print("+", *(str(part).strip().partition("\n")[0] for part in command), flush=True)
    variables = {name: str(value) for name, value in variables.items()}
    subprocess.run(command, check=True, cwd=cwd, env=os.environ | variables)


def apt_install(*packages):
    if subprocess.run(["dpkg", "--status", *packages], capture_output=True).returncode != 0:
        run("apt-get", "update", "-qq")
        run("apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages)


def foreign_python(folder, conda_platform):
    """conda-forge's CPython for another platform, such as "win-64". Returns its prefix."""
    prefix = folder / "python"
    if not prefix.exists():
        options = ["--yes", "--quiet", "--channel", "conda-forge", "--platform", conda_platform]
        python, macos = f"python={PYTHON_VERSION}", {"CONDA_OVERRIDE_OSX": MACOS_VERSION}
        run("micromamba", "create", *options, "--prefix", prefix, python, **macos)
    return prefix


def install_for(uv_platform, site_packages, *requirements):
    """Installs another platform's wheels, such as those for "x86_64-pc-windows-msvc"."""
    target = ["--python-platform", uv_platform, "--python-version", PYTHON_VERSION]
    options = ["--quiet", "--only-binary", ":all:", "--reinstall-package", "condex"]
    run("uv", "pip", "install", *options, *target, "--target", site_packages, *requirements)


def build_wheel(folder, definitions, platform=None, also=()):
    """Builds in folder/cmake with CMake's `definitions`, and returns the wheel.

    A cross build gives the wheel's `platform`, and defines Python_INCLUDE_DIR and
    PYTHON_MODULE_EXTENSION beside its compiler. `also` names further targets, such as _internals.
    """
    shutil.rmtree(folder / "wheel", ignore_errors=True)
    settings = [f"build-dir={folder / 'cmake'}", f"build.targets={';'.join(['all', *also])}"]
    settings += [f"cmake.define.{name}={value}" for name, value in definitions.items()]
    options = ["--verbose", "--no-build-isolation", "--no-deps", "--wheel-dir", folder / "wheel"]
    options += [f"-C{setting}" for setting in settings]
    variables = {"_PYTHON_HOST_PLATFORM": platform} if platform else {}
    run(sys.executable, "-m", "pip", "wheel", *options, ROOT, **variables)
    (wheel,) = (folder / "wheel").glob("*.whl")
    return wheel
