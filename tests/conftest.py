import signal

import pytest


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_raises():
    """A shell starts a background job with SIGINT ignored, and Python then sets no handler."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
