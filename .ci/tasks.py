"""Sets up .venv with an editable build of condex, then runs one task in it.

  ./run quickstart            fit a real table and compare with the NumPy reference
  ./run test [ARGS]           the tests; ARGS go to pytest
  ./run lint                  ruff, mypy, clang-format and clang-tidy
  ./run sanitize [ARGS]       fuzz the model reader and run the learners, under sanitizers
  ./run isa [ARGS]            tests under each slower instruction set; ARGS name others
  ./run oldest                a few tests on the oldest libraries and ONNX Runtime that are claimed
  ./run install [ARGS]        build an sdist and a wheel into dist/, and try them
  ./run platform NAME [ARGS]  build for another platform and try it: .ci/platforms/NAME.py
  ./run reference             rewrite docs/api.md from the docstrings
  ./run bench NAME [ARGS]     bench/NAME.py

In a Windows shell, write .\\run for ./run.
.venv has the Python of .python-version, or PYTHON if that is set.
The build folder is kept, so later runs compile only what changed.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WINDOWS = sys.platform == "win32"
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if WINDOWS else "bin")
PYTHON = SCRIPTS / ("python.exe" if WINDOWS else "python")


def run(*command, **variables):
    subprocess.run(command, check=True, env=os.environ | variables)


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def ask(python, expression, **variables):
    """The value of `expression` in a Python, or None if that is missing or too old."""
    code = f"import sys; assert sys.version_info >= (3, 14); print({expression})"
    variables = os.environ | variables | {"PYTHONIOENCODING": "utf-8"}
    try:
        done = subprocess.run([*python, "-c", code], capture_output=True, env=variables)
    except OSError:
        return None
    return done.stdout.decode().strip() or None


def find_python(versions):
    """PYTHON, or else the first of `versions` that is installed."""
    for version in versions:
        if "PYTHON" in os.environ:
            commands = [[os.environ["PYTHON"]]]
        else:
            commands = [["py", f"-{version}"], ["python"]] if WINDOWS else [[f"python{version}"]]
        for command in commands:
            # pyenv's shims obey PYENV_VERSION.
            if found := ask(command, "sys.executable", PYENV_VERSION=version):
                return found
    sys.exit(f"This needs Python {versions[0]}, or PYTHON=/path/to/python; see docs/install.md")


def enter_venv(or_newer=False):
    """Only the libraries of the tests and benchmarks lack builds for newer versions."""
    wanted = (ROOT / ".python-version").read_text().strip()
    python = find_python([wanted, "3.15", "3"] if or_newer else [wanted])
    tag = "sys.implementation.cache_tag"
    if ask([PYTHON], tag) != ask([python], tag):
        shutil.rmtree("build/editable", ignore_errors=True)
        run(python, "-m", "venv", "--clear", VENV)
    os.environ["PATH"] = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    # Containers often set this. Each process that a test starts would compile its libraries again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pip_install(*arguments):
    run(PYTHON, "-m", "pip", "install", "--quiet", *arguments)


def need(group, *options):
    """Installs a dependency group of pyproject.toml, once for each version of that file."""
    project, stamp = Path("pyproject.toml").read_bytes(), VENV / f"{group}.installed"
    if not stamp.exists() or stamp.read_bytes() != project:
        pip_install("pip>=25.1")
        pip_install("--no-compile", "--group", group, *options)
        stamp.write_bytes(project)


def set_up(group, or_newer=False):
    enter_venv(or_newer)
    need("build")
    need(group)
    print("Building condex. The first build takes a few minutes.", file=sys.stderr, flush=True)
    pip_install("--no-build-isolation", "-C", "build-dir=build/editable", "-e", ".")


def run_tests(*arguments, **variables):
    # Several processes share the cores, on which OpenBLAS's idle threads would spin.
    processes = ["-n", "auto", "--maxprocesses", "4", "--dist", "worksteal"]
    variables |= {"OPENBLAS_NUM_THREADS": "1", "PYTHONUTF8": "1"}  # Not yet the default on Windows.
    run(PYTHON, "-m", "pytest", *processes, *arguments, **variables)


def in_tests(names):
    return [f"tests/{name}" for name in names.split()]


def script(folder, name):
    """The path of a script that the user has named."""
    names = sorted(path.stem for path in Path(folder).glob("[!_]*.py"))
    if name not in names:
        sys.exit(f"Name one of: {', '.join(names)}")
    return f"{folder}/{name}.py"


def quickstart():
    set_up("examples", or_newer=True)
    run(PYTHON, "examples/quickstart.py")


def test(*arguments):
    set_up("test")
    run_tests(*arguments)


def isa(*arguments):
    set_up("test")
    loops = in_tests("frozen native tree/test_forest.py tree/test_growing.py kernel/test_solver.py")
    code = "from condex import _core; print(*_core.supported_instruction_sets()[:-1])"
    for name in output_of(PYTHON, "-c", code).decode().split():
        run_tests(*(arguments or loops), CONDEX_ISA=name)


def oldest():
    set_up("oldest")
    folder = ROOT / "build" / "oldest"
    shutil.rmtree(folder, ignore_errors=True)
    install = ["uv", "pip", "install", "--quiet"]
    # First on the path, these hide the newer ones in .venv, whose build of condex stays in use.
    wanted = ["-r", "pyproject.toml", "--all-extras", "--group", "examples"]
    run(*install, "--target", folder / "lib", "--resolution", "lowest-direct", *wanted)

    def with_runtime(version):
        # These runtimes have no build for this Python, so the system's runs the exported files.
        old, venv = os.environ.get("OLD_PYTHON", "/usr/bin/python3"), folder / version
        run("uv", "venv", "--quiet", "--no-project", "--python", old, venv)
        run(*install, "--python", venv, "--no-deps", "numpy", f"onnxruntime=={version}")
        return {"PYTHONPATH": folder / "lib", "ONNX_PYTHON": venv / PYTHON.relative_to(VENV)}

    tests = in_tests("""
        frozen serving/test_onnx.py kernel/test_scikit_learn.py diagnostics/test_plot.py
        hard_inputs/test_containers.py
        scale/test_dask_workers.py::test_workers_may_be_threads_of_one_process
        scale/test_dask_workers.py::test_a_client_that_is_not_the_default
    """)
    large = "large_sets_of_levels"
    run_tests("-k", f"not {large}", *tests, **with_runtime("1.21.0"))
    run_tests("-n0", "-k", large, "tests/serving/test_onnx.py", **with_runtime("1.23.0"))


def install(*arguments):
    enter_venv(or_newer=True)
    need("install")
    run(PYTHON, ".ci/install.py", *arguments)


def platform(name=None, *arguments):
    recipe = script(".ci/platforms", name)
    enter_venv()
    need("build")
    need("platform")
    run(PYTHON, recipe, *arguments)


def reference():
    set_up("test")
    Path("docs/api.md").write_bytes(output_of(PYTHON, "-X", "utf8", ".ci/api_reference.py"))


def lint():
    set_up("lint")
    run(SCRIPTS / "ruff", "format", "--check", ".")
    run(SCRIPTS / "ruff", "check", ".")
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    native = output_of(*listing, "*.cpp", "*.hpp", "*.c", "*.h").decode().splitlines()
    with subprocess.Popen([SCRIPTS / "mypy"]) as mypy:  # It uses one core.
        run(SCRIPTS / "clang-format", "--dry-run", "--Werror", *native)
        run(PYTHON, ".ci/tidy.py", "build/editable")
    sys.exit(mypy.returncode)


def sanitize(*arguments):
    set_up("test")
    run(PYTHON, "tests/native/sanitize.py", "build/editable", *arguments)


def bench(name=None, *arguments):
    benchmark = script("bench", name)
    set_up("bench")
    need("corpus", "--no-deps")
    run(PYTHON, benchmark, *arguments)


def main(name=None, *arguments):
    tasks = quickstart, test, lint, sanitize, isa, oldest, install, platform, reference, bench
    task = {task.__name__: task for task in tasks}.get(name)
    if task is None:
        print(__doc__, file=sys.stderr, end="")
        sys.exit(2)
    os.chdir(ROOT)
    try:
        task(*arguments)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main(*sys.argv[1:])
