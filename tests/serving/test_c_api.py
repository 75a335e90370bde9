import ctypes
import subprocess
import sys
from ctypes import byref, c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import condex
from platforms import needs_c_compiler
from serving_models import (
    ROWS,
    every_model,
    fitted,
    gives_probabilities,
    numeric_forest,
    offset_of,
    rows_around_thresholds,
)

PREFIX = Path(condex.c_api_prefix())
OK, INPUT, FILE, FORMAT = range(4)
SCORES, PREDICTION, PROBABILITIES = map(c_int, range(3))

NAME = {"win32": "condex.dll", "darwin": "libcondex.dylib"}.get(sys.platform, "libcondex.so")
library = ctypes.CDLL(PREFIX / "lib" / NAME)
library.condex_error_message.restype = c_char_p


class Label(ctypes.Structure):
    _fields_ = (("text", c_char_p), ("text_size", c_size_t), ("number", c_double))


def call(name, *arguments):
    """The status and message. Arrays are passed as pointers, and integers as size_t."""

    def convert(value):
        if isinstance(value, np.ndarray):
            return value.ctypes.data_as(c_void_p)
        return c_size_t(value) if isinstance(value, int) else value

    status = getattr(library, f"condex_{name}")(*map(convert, arguments))
    return status, library.condex_error_message().decode() if status else ""


def succeed(name, *arguments):
    assert call(name, *arguments) == (OK, "")


@pytest.fixture
def load():
    handles = []

    def load(model):
        data = model.to_bytes()
        handles.append(c_void_p())
        succeed("load_memory", data, len(data), byref(handles[-1]))
        return handles[-1]

    yield load
    for handle in handles:
        library.condex_free(handle)


def coded(handle):
    def number(j, value):
        if not isinstance(value, str):
            return value
        code = c_double()
        succeed("code_text", handle, j, value.encode(), len(value.encode()), byref(code))
        return code.value

    return np.array([[number(*item) for item in enumerate(row)] for row in ROWS.to_numpy()])


def predict(handle, rows, output, offset=None):
    """The batch's results, which are checked to be those of each row alone."""
    size = c_size_t()
    succeed("output_size", handle, output, byref(size))
    count, inputs = rows.shape
    offsets = None if offset is None else np.full(count, offset)
    batch, alone = np.empty((2, count, size.value))
    name = "predict" if rows.dtype == np.float64 else "predict_float"
    succeed(name, handle, rows, count, inputs, offsets, output, batch, batch.size, c_int(2))
    for row, out in zip(rows.astype(np.float64), alone, strict=True):
        succeed("predict_one", handle, row, inputs, offsets, output, out, out.size)
    assert_array_equal(alone, batch)
    return batch.ravel()


@every_model
def test_c_gives_the_bits_of_python(name, load):
    model, offset = fitted(name), offset_of(name)
    handle = load(model)
    rows = coded(handle)
    values = predict(handle, rows, PREDICTION, offset)
    values = values if model.classes is None else model.classes[values.astype(int)]
    assert_array_equal(values, model.predict(ROWS, offset=offset).ravel())
    scores = model.decision_function(ROWS, offset=offset)
    assert_array_equal(predict(handle, rows, SCORES, offset), scores.ravel())
    if gives_probabilities(name):
        assert_array_equal(predict(handle, rows, PROBABILITIES), model.predict_proba(ROWS).ravel())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_path_reaches_the_same_leaf_on_and_beside_a_threshold(dtype, load):
    model, X = numeric_forest()
    rows = rows_around_thresholds(model, X[0]).astype(dtype)
    expected = model.predict(rows)
    assert_array_equal([model.predict_one(row) for row in rows], expected)
    assert_array_equal(condex.Model.from_bytes(model.to_bytes()).predict(rows), expected)
    assert_array_equal(predict(load(model), rows, PREDICTION), expected)


def test_impossible_codes_are_missing(load):
    handle = load(fitted("blend mean"))
    rows = np.array([[0, code, 0.5, code, 1] for code in (np.nan, -1, 2.5, 256, 1e10, np.inf)])
    assert len(set(predict(handle, rows, PREDICTION))) == 1


def test_levels_are_described(load):
    handle, label = load(fitted("forest mean")), Label()
    succeed("describe_level", handle, 1, 1, byref(label))
    assert (label.text.decode(), label.text_size, label.number) == ("Łódź", 7, 1)
    succeed("describe_level", handle, 3, 0, byref(label))
    assert (label.text, label.number) == (None, -20)


def test_errors_are_codes_with_messages(load, tmp_path):
    handle, other = load(fitted("kernel counts")), c_void_p(1)
    row, out, label = np.zeros(5), np.zeros(1), byref(Label())
    cases = [
        (FILE, "No such file", "load", bytes(tmp_path / "absent"), byref(other)),
        (FORMAT, "not a condex model", "load_memory", b"text", 4, byref(other)),
        (FORMAT, "empty", "load_memory", None, 0, byref(other)),
        (INPUT, "path is NULL", "load", None, byref(other)),
        (INPUT, "model is NULL", "predict_one", None, row, 5, out, SCORES, out, 1),
        (INPUT, "row is NULL", "predict_one", handle, None, 5, out, SCORES, out, 1),
        (INPUT, "has 4 inputs", "predict_one", handle, row, 4, out, SCORES, out, 1),
        (INPUT, "fitted with an offset", "predict_one", handle, row, 5, None, SCORES, out, 1),
        (INPUT, "unknown output", "predict_one", handle, row, 5, out, c_int(7), out, 1),
        (INPUT, "no probabilities", "predict_one", handle, row, 5, out, PROBABILITIES, out, 1),
        (
            INPUT,
            "'price' contains inf",
            "predict_one",
            handle,
            row + np.inf,
            5,
            out,
            SCORES,
            out,
            1,
        ),
        (INPUT, "room for 1 values", "predict", handle, row, 2, 5, out, SCORES, out, 1, c_int(0)),
        (INPUT, "no input 5", "describe_level", handle, 5, 0, label),
        (INPUT, "no class 0", "describe_class", handle, 0, label),
        (INPUT, "'price' held numbers", "code_text", handle, 0, b"1.5", 3, out),
    ]
    for status, words, *arguments in cases:
        found, message = call(*arguments)
        assert (found, words in message) == (status, True), message
    assert other.value is None


@needs_c_compiler
def test_the_example_builds_with_cmake_and_runs_without_python(tmp_path):
    source = Path(__file__).parents[2] / "examples" / "c"
    flags = [f"-DCMAKE_PREFIX_PATH={PREFIX}", "-DCMAKE_C_FLAGS=-Wall -Wextra -Wpedantic -Werror"]
    subprocess.run(["cmake", "-S", source, "-B", tmp_path, *flags], check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)
    assert b"libpython" not in (PREFIX / "lib" / NAME).read_bytes()

    def example(name, *values):
        fitted(name).save(tmp_path / "model.cdx")
        command = [tmp_path / "predict", tmp_path / "model.cdx", *values]
        return subprocess.run(command, capture_output=True, text=True)

    words, row = ["0.5", "東京", "", "10", "shop 3"], [0.5, "東京", None, 10, "shop 3"]
    assert float(example("blend mean", *words).stdout) == fitted("blend mean").predict_one(row)
    label = fitted("blend classes").predict_one(row)
    assert example("blend classes", *words).stdout == f"{label}\n"
    assert example("blend mean").stdout.startswith("price: number\ncity: text\n")
    assert "is expecting 5" in example("blend mean", "0.5").stderr
    days = [[f"2024-01-{day}"] for day in range(10, 30)]
    dated = condex.KernelRegressor(n_landmarks=5).fit(days, range(20)).model_
    dated.save(tmp_path / "dated.cdx")
    printed = subprocess.check_output([tmp_path / "predict", tmp_path / "dated.cdx", *days[3]])
    assert float(printed) == dated.predict_one(days[3])


def test_dates_labels_and_strictness(load, tmp_path):
    days = pd.date_range("2024-03-01", periods=60, freq="13h", tz="Europe/Oslo")
    X = pd.DataFrame({"day": days, "city": ["Oslo", "Bern"] * 30})
    model = condex.KernelRegressor(n_landmarks=10).fit(X, np.arange(60) % 2 + days.hour).model_
    model.save(tmp_path / "東京.cdx")
    usual, strict, kind = load(model), c_void_p(), c_int()
    succeed("load_strict", str(tmp_path / "東京.cdx").encode(), byref(strict))
    succeed("input_kind", usual, 0, byref(kind))
    assert kind.value == 3
    row, out = np.empty(2), np.empty(1)
    for j, text in enumerate([days[40].isoformat().encode(), b" OSLO"]):
        succeed("code_text", strict, j, text, len(text), row[j:])
    assert_array_equal(predict(strict, row[None], PREDICTION), model.predict(X[40:41]))

    def refusals(handle, row):
        one = call("predict_one", handle, row, 2, None, PREDICTION, out, 1)
        assert call("predict", handle, row, 1, 2, None, PREDICTION, out, 1, c_int(1)) == one
        return one[1]

    assert "'day' held dates" in refusals(usual, row * [1000, 1])
    assert refusals(usual, row * [1, np.nan]) == ""
    assert "'city' has a missing value" in refusals(strict, row * [1, np.nan])
    assert "'city' has the label 'Paris'" in call("code_text", strict, 1, b"Paris", 5, out)[1]
    for start in "", "x":
        label = (start + "é" * 600).encode()
        assert "éé" in call("code_text", strict, 1, label, len(label), out)[1]
    # The text need not be whole UTF-8.
    succeed("code_text", usual, 1, b"Osl\xf0\x9f", 5, out)
    assert np.isnan(out[0])
    library.condex_free(strict)


def test_quantiles_and_intervals(load):
    X = np.random.default_rng(0).random((200, 2))
    mean = condex.BoostingRegressor(n_estimators=5)
    model = (
        condex.ConditionalDistribution(mean).fit(X, X[:, 0] - X[:, 1] ** 2, offset=X[:, 0]).model_
    )
    handle, levels, out = load(model), np.array([0.1, 0.7]), np.empty((200, 2))
    offsets, one = X[:, 1].copy(), c_int(1)
    succeed("quantiles", handle, X, 200, 2, offsets, levels, 2, out, 400, one)
    assert_array_equal(out, model.quantile(X, levels, offset=offsets))
    succeed("intervals", handle, X, 1, 2, offsets, c_double(0.8), out, 2, one)
    assert_array_equal(out[0], model.interval(X, 0.8, offset=offsets)[0])
    for arguments, message in [
        ((handle, X, 200, 2, offsets, levels, 2, out, 399), "room for 399"),
        ((handle, X, 1, 2, offsets, levels * 2, 2, out, 2), "strictly between 0 and 1"),
        ((handle, X, 1, 2, offsets, None, 2, out, 2), "levels is NULL"),
        ((handle, X, 1, 2, None, levels, 2, out, 2), "fitted with an offset"),
        ((load(mean.fit(X, X[:, 0]).model_), X, 1, 2, None, levels, 2, out, 2), "only a mean"),
    ]:
        status, said = call("quantiles", *arguments, one)
        assert status == INPUT
        assert message in said
