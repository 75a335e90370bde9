"""Runs clang-tidy on every C and C++ file, with the flags of the build folder given."""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def compile_commands(build):
    """One command for each file that the build compiles without sanitizers."""
    entries = json.loads((build / "compile_commands.json").read_text())
    return {entry["file"]: entry for entry in entries if "-fsanitize" not in entry["command"]}


def units(compiled):
    """The files in which the build joins a folder's sources, and every source that is in none."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cpp", "*.c"]
    sources = {str(Path(name).resolve()) for name in output_of(*listing).splitlines()}
    joined = [file for file in compiled if file not in sources]
    for file in joined:
        sources -= set(re.findall(r'#include "(.*)"', Path(file).read_text()))
    return [*sorted(joined), *sorted(sources)]


def main():
    commands = compile_commands(Path(sys.argv[1]))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps([*commands.values()]))
        # clang-tidy's wheel has no omp.h, so GCC's is used, less an attribute that clang rejects.
        Path(folder, "omp.h").symlink_to(output_of("g++", "-print-file-name=include/omp.h").strip())
        extra = [f"-isystem{folder}", "-D__malloc__(x)=__malloc__"]

        def check(file):
            command = ["clang-tidy", "--quiet", "-p", folder, *(f"--extra-arg={a}" for a in extra)]
            # The C programs are not part of the build.
            flags = ["--", "-std=gnu11", "-Icpp/bindings/c"] if file.endswith(".c") else []
            done = subprocess.run([*command, file, *flags], capture_output=True, text=True)
            if done.returncode != 0:
                print(done.stdout, done.stderr, flush=True)
            return done.returncode

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            failures = sum(map(bool, pool.map(check, sys.argv[2:] or units(commands))))
    sys.exit(f"clang-tidy failed on {failures} file(s)" if failures else 0)


if __name__ == "__main__":
    main()
