"""What some tests need, and not every operating system has."""

import ctypes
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


def sparse_file(path, size):
    """Makes a file of `size` zero bytes that take no room on the disk."""
    with open(path, "wb") as file:
        if WINDOWS:
            import msvcrt

            handle, fsctl_set_sparse = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno())), 0x900C4
            no_buffer, written = (None, 0), ctypes.byref(ctypes.c_ulong())
            control = ctypes.windll.kernel32.DeviceIoControl
            assert control(handle, fsctl_set_sparse, *no_buffer, *no_buffer, written, None)
        # On Windows, `truncate` would write every zero.
        file.seek(size - 1)
        file.write(b"\0")
    return path
