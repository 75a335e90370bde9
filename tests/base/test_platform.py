"""What cpp/base/platform answers differently on each system."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from numpy._core._multiarray_umath import __cpu_features__

import condex
from condex import _core
from condex.bench import friedman
from platforms import WINDOWS
from samples import run_python


def fitted(trees):
    return condex.BoostingRegressor(n_estimators=trees).fit(*friedman(200)).model_


def test_a_path_may_hold_any_letter(tmp_path):
    model, path = fitted(2), tmp_path / "Łódź 東京" / "модель 🌍.cdx"
    for action in (model.save, condex.load):
        with pytest.raises(FileNotFoundError) as caught:
            action(path)
        assert caught.value.filename == str(path)
    path.parent.mkdir()
    model.save(path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == condex.load(path).to_bytes() == model.to_bytes()


def test_a_file_is_saved_over_while_it_is_being_loaded(tmp_path):
    models, path = [fitted(2), fitted(30)], tmp_path / "model.cdx"
    models[0].save(path)
    seen, done = set(), threading.Event()

    def keep_loading():
        while not done.wait(0.001):
            seen.add(condex.load(path).to_bytes())

    with ThreadPoolExecutor() as pool:
        loading = pool.submit(keep_loading)
        try:
            for model in 20 * models:
                model.save(path)
                assert condex.load(path).to_bytes() == model.to_bytes()
        finally:
            done.set()
        loading.result()
    assert seen <= {model.to_bytes() for model in models}
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(not WINDOWS, reason="only Windows refuses to replace an open file")
def test_a_file_that_is_held_open_is_left_intact(tmp_path):
    path = tmp_path / "model.cdx"
    path.write_bytes(b"old")
    with path.open("rb"), pytest.raises(PermissionError):
        fitted(2).save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


def test_the_cpu_s_features_are_those_that_numpy_finds():
    needs = {"avx2": ["AVX2", "FMA3"], "avx512": ["AVX512_SKX", "AVX512VBMI", "AVX512VBMI2"]}
    found = [name for name in needs if all(map(__cpu_features__.get, needs[name]))]
    assert _core.supported_instruction_sets() == ["baseline", *found]


def test_no_job_may_take_more_than_the_machine_s_memory():
    _core.require_memory(1e8, "a job", "")
    with pytest.raises(MemoryError, match="a job needs"):
        _core.require_memory(1.01 * psutil.virtual_memory().total, "a job", "")


def test_the_default_is_a_thread_for_each_cpu():
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    printed = run_python("from condex import _core; print(_core.threads(0))", env=variables)
    assert int(printed) == min(os.process_cpu_count(), _core.cpu_quota("/"))


@pytest.mark.skipif(not WINDOWS, reason="only Windows has consoles")
def test_a_console_s_ctrl_c_stops_a_fit():
    code = """if True:
        import ctypes, os, signal, threading, condex
        from condex.bench import friedman
        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # Ignoring it is inherited.
        model = condex.BoostingRegressor(n_estimators=10**6, early_stopping=False, n_jobs=2)
        X, y = friedman(50_000)
        threading.Timer(0.5, os.kill, [0, signal.CTRL_C_EVENT]).start()
        try:
            model.fit(X, y)
        except KeyboardInterrupt:
            print("stopped")
    """
    # Every process on a console gets the event, so the child has its own, with no window.
    options = {"creationflags": subprocess.CREATE_NO_WINDOW, "timeout": 300, "text": True}
    assert subprocess.check_output([sys.executable, "-c", code], **options) == "stopped\n"
