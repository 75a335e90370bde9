"""How much memory some work takes. Linux only."""

import ctypes
import re
from pathlib import Path


def _megabytes(field):
    kibibytes = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return int(kibibytes) * 1024 / 1e6


def peak_megabytes(work):
    """How far `work()` raises the peak resident memory of this process."""
    ctypes.CDLL(None).malloc_trim(0)  # Or the work would reuse what was freed before, unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _megabytes("VmRSS")
    work()
    return _megabytes("VmHWM") - before
