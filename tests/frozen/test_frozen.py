"""Files of earlier releases give the answers that they gave then, with NumPy alone."""

import json
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import condex

HERE = Path(__file__).parent
# `./run platform` has freeze.py write a folder on another platform, and names its parent here.
FILES = sorted(Path(os.environ.get("CONDEX_FROZEN", HERE)).glob("*/*.cdx"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_frozen_file_gives_its_recorded_answers(path):
    model = condex.load(path)
    records = json.loads(path.with_name("rows.json").read_text()).values()
    rows = [[record[name] for name in model.feature_names] for record in records]
    # A forest reaches the same leaves everywhere. A kernel rounds as the instruction set does.
    tolerance = 1e-12 if path.stem.startswith("forest") else 1e-5
    for call in json.loads(path.with_name("answers.json").read_text())[path.stem]:
        found, expected = getattr(model, call["method"])(rows, **call["keywords"]), call["gives"]
        if found.dtype.kind == "f":
            assert_allclose(found, np.array(expected), tolerance, tolerance, strict=True)
        else:
            assert_array_equal(found, np.array(expected), strict=True)


def test_the_version_that_this_release_writes_is_frozen():
    (version,) = struct.unpack_from("<I", condex.load(FILES[0]).to_bytes(), 8)
    answers = json.loads((HERE / f"version{version}" / "answers.json").read_text())
    assert set(answers) == {path.stem for path in FILES if path.parent.name == f"version{version}"}
