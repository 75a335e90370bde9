import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest

import serving_models
from estimators import distribution
from platforms import not_on_windows

pytestmark = not_on_windows("way to hand uvicorn a socket")


def dated(frame):
    return frame.assign(day=pd.date_range("2024-03-20", periods=len(frame), freq="7h", tz="CET"))


ROWS, TRAINING = dated(serving_models.ROWS), dated(serving_models.TRAINING)


@pytest.fixture(scope="module")
def model():
    return (
        distribution()
        .fit(TRAINING[:80], serving_models.SIGNAL[:80] + TRAINING.day[:80].dt.hour)
        .model_
    )


@pytest.fixture(scope="module")
def client(model, tmp_path_factory):
    """A client of the example service, which uvicorn serves on a loopback port that we hold."""
    path = tmp_path_factory.mktemp("service") / "model.cdx"
    model.save(path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "service:app", "--fd", str(listener.fileno())]
        command += ["--app-dir", Path(__file__).parents[2] / "examples"]
        environment = os.environ | {"CONDEX_MODEL": str(path)}
        server = subprocess.Popen(command, env=environment, pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with server, httpx.Client(base_url=url, timeout=60, trust_env=False) as connection:
        yield connection
        server.terminate()


def test_the_service_gives_the_model_s_answers(client, model):
    rows = ROWS[:20].astype(object).where(ROWS.notna(), None).to_dict("records")
    rows = [row | {"day": row["day"].isoformat()} for row in rows]
    answers = [client.post("/predict", json=row).json()["prediction"] for row in rows]
    assert answers == model.predict(ROWS[:20]).tolist()
    interval = client.post("/interval?coverage=0.8", json=rows[0]).json()["interval"]
    assert interval == model.interval(ROWS[:1], 0.8)[0].tolist()
    assert client.get("/inputs").json() == ROWS.columns.tolist()


@pytest.mark.parametrize(
    ("row", "words"),
    [({"price": 1}, "lacks 5 column"), (dict.fromkeys(ROWS, "1.5"), "'price' held numbers")],
)
def test_a_bad_row_is_the_client_s_error(client, row, words):
    response = client.post("/predict", json=row)
    assert response.status_code == 422
    assert words in response.json()["detail"]
