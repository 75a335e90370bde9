"""Checks in seconds that the ports still compile, by compiling only the files that differ.

./run platform quick
"""

import importlib.metadata
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from _steps import MACOS_VERSION, ROOT, run

TARGETS = {
    "windows": ["-target", "x86_64-windows-gnu", "-mavx2", "-mfma", "-DNOMINMAX"],
    "macos": ["-target", f"aarch64-macos.{MACOS_VERSION}"],
}
SOURCES = ["base/platform/*.cpp", "base/cpus.cpp", "base/thread_pool.cpp", "simd/loops/*.cpp"]


def main():
    eigen = importlib.metadata.distribution("cmeel-eigen").locate_file(
        "cmeel.prefix/include/eigen3"
    )
    compiler = [sys.executable, "-m", "ziglang", "c++", "-std=c++20", "-Icpp", f"-isystem{eigen}"]
    flags = ["-Wall", "-g0", "-fno-sanitize=undefined", "-DCONDEX_LOOPS=condex_loops"]
    sources = [path for pattern in SOURCES for path in (ROOT / "cpp").glob(pattern)]
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(os.process_cpu_count()) as pool,
    ):
        jobs = [
            pool.submit(run, *compiler, *flags, *target, "-c", source, "-o", output)
            for name, target in TARGETS.items()
            for source in sources
            for output in [Path(folder, f"{name}-{source.stem}.o")]
        ]
        for job in jobs:
            job.result()


if __name__ == "__main__":
    main()
