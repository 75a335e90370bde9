"""What some tests need, and not every operating system has."""

import os
import shutil
import signal
import sys

import pytest

WINDOWS = sys.platform == "win32"


def linux_only(what):
    return pytest.mark.skipif(sys.platform != "linux", reason=f"only Linux has {what}")


def not_on_windows(what):
    return pytest.mark.skipif(WINDOWS, reason=f"Windows has no {what}")


needs_fork = not_on_windows("fork")
needs_memory_cap = linux_only("a limit on a process's data, RLIMIT_DATA")
needs_c_compiler = pytest.mark.skipif(
    WINDOWS or shutil.which("cc") is None, reason="this system has no cc to build with"
)


def press_ctrl_c():
    """Raises the signal that a terminal or console does. On Windows, `os.kill` ends the process."""
    if WINDOWS:
        signal.raise_signal(signal.SIGINT)
    else:
        os.kill(os.getpid(), signal.SIGINT)
