"""What is too large is refused before it takes time or memory."""

import os
import re

import numpy as np
import pytest
from scipy import sparse

import condex
from platforms import needs_memory_cap
from samples import run_python

SETUP = """
import resource, time, numpy as np, pandas as pd
from scipy import sparse
from condex import *

def tall(rows):
    return np.broadcast_to(1.0, (rows, 3)), np.broadcast_to(1.0, rows)

def wide(columns, rows=200):
    return sparse.eye_array(rows, columns, format="csr"), np.arange(rows) % 2

def counting(rows, classes=None):
    return np.arange(float(rows))[:, None], np.arange(rows) % (classes or rows)

def levels(count):
    return pd.DataFrame({"id": pd.Categorical(np.arange(count))}), np.arange(count)

resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9, 4 * 10**9))

def attempt(estimator, data):
    start = time.process_time()
    try:
        estimator.fit(*data)
        print("fitted")
    except (ValueError, MemoryError) as error:
        print(time.process_time() - start, error)
"""
NO_ROOM = r"needs \d+\.\d GB, and this process may use 4\.0 GB; "
CASES = {
    "BoostingRegressor(), tall(2**30)": "at most 1,073,741,823",
    "Classifier(), tall(2**30)": "at most 1,073,741,823",
    "ConditionalDistribution(), tall(2**30)": "at most 1,073,741,823",
    "Regressor(), wide(2**31)": r"the limit is 2\*\*31 - 1",
    "BoostingClassifier(), wide(2**30)": NO_ROOM + "use fewer columns",
    "KernelPCA(), wide(2**30)": NO_ROOM + "use fewer columns",
    "KernelRegressor(), wide(2**20, 100_000)": NO_ROOM + ".*fewer columns",
    "Classifier(), counting(100_000)": "100,000 classes.*identifiers",
    "BoostingClassifier(), counting(200_000, 50_000)": NO_ROOM + ".*classes",
    "KernelClassifier(), counting(200_000, 50_000)": NO_ROOM + ".*classes",
    "KernelClassifier(n_landmarks=200_000), counting(300_000, 2)": NO_ROOM + "lower n_landmarks",
    "KernelCCA(n_landmarks=200_000), counting(300_000)": NO_ROOM + "lower n_landmarks",
    "Nystroem(), levels(200_000)": NO_ROOM + "lower n_components",
}


@pytest.fixture(scope="module")
def outcomes():
    code = SETUP + "".join(f"attempt({case})\n" for case in CASES)
    # The threads' stacks and buffers count against the cap.
    printed = run_python(code, env=os.environ | {"OMP_NUM_THREADS": "1"})
    return dict(zip(CASES, printed.splitlines(), strict=True))


@pytest.mark.parametrize("case", CASES)
@needs_memory_cap
def test_passing_a_limit_is_refused_at_once_under_a_memory_cap(outcomes, case):
    assert re.search(CASES[case], outcomes[case])
    assert float(outcomes[case].split()[0]) < 5


def test_a_blend_leaves_hashed_features_to_the_trees():
    words = np.arange(400) % 20
    X = sparse.csr_array((np.ones(400), words * 5000, np.arange(401)), shape=(400, 2**17))
    model = condex.Classifier().fit(X, words % 2)
    assert set(model.components_) == {"trees"}
    assert model.score(X, words % 2) == 1
