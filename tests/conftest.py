import os
import signal

import pytest

# MLflow reads this when it is imported.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_raises():
    """A shell starts a background job with SIGINT ignored, and Python then sets no handler."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session", autouse=True)
def mlflow_stays_local(tmp_path_factory):
    """Whatever server the developer's environment names, runs go to a temporary folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", (tmp_path_factory.mktemp("mlflow") / "runs").as_uri())
        patch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        yield
