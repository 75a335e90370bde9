import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import condex
from serving_models import ROWS, fitted, numeric_forest, orders


@pytest.mark.parametrize("library", ["pandas", "categorical", "polars", "polars categorical"])
@pytest.mark.parametrize("rows", [0, 1, 10, 256, 257, 1500])
def test_a_row_does_not_depend_on_its_batch_or_library(library, rows):
    model, frame = fitted("blend mean"), orders(1500, seed=2, novel=True)
    expected = model.predict(frame)[:rows]
    if library == "categorical":
        frame = frame.astype({"city": "category", "shop": "category"})
    elif library != "pandas":
        frame = pl.from_pandas(frame.astype({"floor": "Int64"}))
    if library == "polars categorical":
        frame = frame.cast({"city": pl.Categorical, "shop": pl.Categorical})
    assert_array_equal(model.predict(frame[:rows]), expected)


def test_a_missing_label_among_few_rows_of_a_large_dictionary():
    model, few = fitted("blend mean"), ROWS[:2].assign(shop=["shop 1", None])
    shops = pd.CategoricalDtype([f"shop {n}" for n in range(400)])
    assert_array_equal(model.predict(few.astype({"shop": shops})), model.predict(few))


def test_small_frames_of_floats_equal_the_array():
    model, X = numeric_forest()
    X = np.where(X[:20] > 1, np.nan, X[:20])
    for frame in (pd.DataFrame(X), pl.DataFrame(X, nan_to_null=True)):
        assert_array_equal(model.predict(frame), model.predict(X))


def test_a_server_needs_numpy_alone_and_may_fork_after_loading(tmp_path):
    model, X = numeric_forest()
    model.save(tmp_path / "model.cdx")
    X = np.tile(X, (100, 1))
    np.savez(tmp_path / "rows.npz", X=X, expected=model.predict(X))
    server = """
        import os, sys

        class OnlyNumPy:
            def find_spec(self, name, path, target=None):
                if name.partition(".")[0] not in {*sys.stdlib_module_names, "numpy", "condex"}:
                    raise ModuleNotFoundError(name)

        sys.meta_path.insert(0, OnlyNumPy())
        import numpy as np, condex

        model, data = condex.load("model.cdx", n_jobs=2), dict(np.load("rows.npz"))

        def serves():
            one = model.predict_one(data["X"][0].tolist()) == data["expected"][0]
            return one and (model.predict(data["X"]) == data["expected"]).all()

        assert serves()
        if hasattr(os, "fork"):
            if os.fork() == 0:
                os._exit(0 if serves() else 1)
            assert os.wait()[1] == 0
    """
    command = [sys.executable, "-c", textwrap.dedent(server)]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=60)


def test_load_takes_a_number_of_threads(tmp_path):
    model, X = numeric_forest()
    model.save(tmp_path / "model.cdx")
    X = np.tile(X, (20, 1))
    assert_array_equal(condex.load(tmp_path / "model.cdx", n_jobs=3).predict(X), model.predict(X))
    with pytest.raises(ValueError, match="n_jobs"):
        condex.load(tmp_path / "model.cdx", n_jobs=0)
