"""Runs an exported model in ONNX Runtime."""

import json
import os
import runpy
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import onnx
import pandas as pd

RUNNER = Path(__file__).parent / "serving" / "onnx_runner.py"


def _execute(folder):
    # `./run oldest` names an interpreter that has only NumPy and an old ONNX Runtime.
    if python := os.environ.get("ONNX_PYTHON"):
        subprocess.run([python, "-I", RUNNER], cwd=folder, check=True)
    else:
        with chdir(folder):
            runpy.run_path(RUNNER)


def run(model, X, offset=None):
    """ONNX Runtime's outputs by name. The graph's own metadata says how to feed it."""
    with tempfile.TemporaryDirectory() as folder:
        exported = model.to_onnx(f"{folder}/model.onnx")
        onnx.checker.check_model(exported, full_check=True)
        feed = {} if offset is None else {"offset": np.full((len(X), 1), offset)}
        for entry in exported.metadata_props:
            columns = pd.DataFrame(X)[json.loads(entry.value)]
            is_text = entry.key == "X_text"
            feed[entry.key] = (
                columns.fillna("").to_numpy(str) if is_text else columns.to_numpy(float)
            )
        np.savez(f"{folder}/inputs.npz", **feed)
        _execute(folder)
        with np.load(f"{folder}/outputs.npz") as outputs:
            return dict(outputs)
