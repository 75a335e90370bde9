"""How much memory some work takes. Linux only."""

import ctypes
import multiprocessing
import re
from pathlib import Path


def megabytes(field):
    """One of the sizes in this process's status."""
    kibibytes = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return int(kibibytes) * 1024 / 1e6


def peak_megabytes(work):
    """How far `work()` raises the peak resident memory of this process."""
    ctypes.CDLL(None).malloc_trim(0)  # Or the work would reuse what was freed before, unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = megabytes("VmRSS")
    work()
    return megabytes("VmHWM") - before


def in_fresh_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)
