"""The share of a fit that more threads cannot speed up, measured on one core. For Linux.

    python bench/serial.py [kernel boosting default] [--threads 16] [--sites 8]

A copy of the extension divides its work as it would for that many threads, but times each task on
one (serial.cpp). The time with them all is then that of the serial code, plus each loop's until its
last thread would end. It leaves out the waking of threads and the limits of memory.
"""

import argparse
import ctypes
import importlib.util
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build" / "editable"
LIBRARY = BUILD / "serial" / "_core.so"
Report = ctypes.CFUNCTYPE(None, ctypes.c_ssize_t, *[ctypes.c_double] * 3)


def link_extension():
    """The build's own commands, with serial.cpp first in place of the executor's source."""
    commands = subprocess.check_output(["ninja", "-t", "commands", "_core"], cwd=BUILD, text=True)
    *steps, link = commands.splitlines()
    base = next(step for step in steps if step.endswith("unity_base_cxx.cxx"))
    compiler = base.partition(" -MD ")[0]
    source, first = Path(__file__).with_suffix(".cpp"), "serial/serial.o"
    link = re.sub(r" -o \S+", f" -o {LIBRARY} -Wl,--allow-multiple-definition {first}", link)
    LIBRARY.parent.mkdir(exist_ok=True)
    subprocess.run(
        f"{compiler} -c {source} -o {first} && {link}", shell=True, cwd=BUILD, check=True
    )


def import_condex():
    spec = importlib.util.spec_from_file_location("condex._core", LIBRARY)
    sys.modules[spec.name] = core = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(core)
    return importlib.import_module("condex")


def workloads(condex):
    """Each one's rows, columns, and estimator for X."""
    boosting = {
        "n_estimators": 100,
        "max_leaf_nodes": 63,
        "learning_rate": 0.1,
        "min_samples_leaf": 20,
    }
    boosting |= {"l2_regularization": 0, "subsample": 1, "max_features": 1, "max_bins": 255}
    kernel = {"length_scale": "median", "penalty": 1e-7}
    return {
        "kernel": (200_000, 10, lambda X: condex.KernelRegressor(landmarks=X[:2000], **kernel)),
        "boosting": (1_000_000, 28, lambda X: condex.BoostingRegressor(**boosting)),
        "default": (100_000, 10, lambda X: condex.Regressor()),
    }


def drain_sites():
    sites = {}
    report = Report(lambda address, *seconds: sites.update({address: seconds}))
    ctypes.PyDLL(LIBRARY).drain_sites(report)
    return sites


def function_at(address):
    if address == 0:
        return "the end"
    name = subprocess.check_output(["addr2line", "-Cfe", LIBRARY, hex(address)], text=True)
    return re.split(r"[(<\n]", re.sub(r"condex::|\(anonymous namespace\)::", "", name))[0]


def measure(name, estimator, X, y, threads, listed):
    start = time.thread_time()
    estimator.set_params(n_jobs=1).fit(X, y)
    alone = time.thread_time() - start
    drain_sites()
    estimator.set_params(n_jobs=threads).fit(X, y)
    sites = drain_sites()
    together = sum(serial + span for serial, _, span in sites.values())
    # Amdahl's law, solved for the serial share.
    share = (threads * together / alone - 1) / (threads - 1)
    print(f"{name}: {alone:.2f} s alone, {alone / together:.1f}× with {threads}; share {share:.1%}")
    lost = Counter()
    for address, (serial, work, span) in sites.items():
        function = function_at(address)
        lost[f"serial, before {function}"] += serial
        lost[f"imbalance in {function}"] += span - work / threads
    total = sum(serial + work for serial, work, _ in sites.values())
    lost["work that one thread would not do"] = (total - alone) / threads
    for cause, seconds in lost.most_common(listed):
        print(f"  {seconds / alone:6.2%}  {cause}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--threads", type=int, default=16)
    parser.add_argument("--sites", type=int, default=8)
    options = parser.parse_args()
    link_extension()
    known = workloads(import_condex())
    from condex.bench import friedman

    for name in options.names or known:
        rows, columns, make = known[name]
        X, y = friedman(rows, columns)
        measure(name, make(X), X, y, options.threads, options.sites)


if __name__ == "__main__":
    main()
