"""Instructions that the NEON loops execute under qemu, beside scalar loops for the same work.

It uses the build that `./run platform aarch64` leaves. Times under emulation would mean nothing.
"""

import subprocess
import tempfile
from pathlib import Path

import condex
from condex.bench import friedman

BUILD = Path(__file__).parents[1] / "build" / "aarch64" / "cmake"
PROGRAM = BUILD / "neon_counts"
QEMU = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", "/usr/aarch64-linux-gnu"]
# qemu lists a block's instructions when it first meets it, and logs a line each time that it runs.
LOGGING = ["-d", "in_asm,exec,nochain", "-E", "LD_BIND_NOW=1"]


def save_forest(path):
    """The shape of the standard forest in serving.py."""
    shape = {"n_estimators": 100, "max_leaf_nodes": 63, "learning_rate": 0.1}
    condex.BoostingRegressor(**shape, early_stopping=False).fit(*friedman(50_000, 28)).save(path)


def stretches(log):
    """Yields the number of instructions that ran before each call of count_boundary."""
    sizes, listed, total = {}, 0, 0
    for line in log:
        if line.startswith("0x"):
            listed += 1
        elif line.startswith("Trace"):
            block = line.split()[2]
            if listed:
                sizes[block], listed = listed, 0
            total += sizes[block]
            if line.endswith(" count_boundary\n"):
                yield total
                total = 0


def main():
    if not BUILD.is_dir():
        raise SystemExit("First run ./run platform aarch64")
    subprocess.run(["cmake", "--build", BUILD, "--target", "neon_counts"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        forest, log = Path(folder, "forest.cdx"), Path(folder, "log")
        save_forest(forest)
        command = [*QEMU, *LOGGING, "-D", log, PROGRAM, forest]
        works = subprocess.check_output(command, text=True).splitlines()
        with log.open() as lines:
            counts = list(stretches(lines))
    print(f"{'Instructions for':<36}{'scalar':>10}{'NEON':>10}{'ratio':>8}")
    # Each work has three stretches: setting up, the scalar loop and the vector loop.
    for work, scalar, vector in zip(works, counts[1::3], counts[2::3], strict=True):
        name, items = work.split("\t")
        each = f"{scalar / int(items):10.1f}{vector / int(items):10.1f}"
        print(f"{name:<36}{each}{scalar / vector:7.1f}×")


if __name__ == "__main__":
    main()
