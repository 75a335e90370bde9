"""Threads, forks, exits, signals and import order."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import condex
from condex.bench import friedman
from estimators import answers, distribution, every_estimator, every_transformer, reloaded
from platforms import needs_fork, not_on_windows, press_ctrl_c
from samples import every_classifier, every_regressor, run_python, shop


def distinct_models(make, X, y):
    return {make(n_jobs=jobs).fit(X, y).model_.to_bytes() for jobs in (1, 2, 3, 7)}


@every_regressor
def test_threads_change_no_bit_of_a_regressor(make):
    assert len(distinct_models(make, *shop(3000))) == 1


@every_classifier
def test_threads_change_no_bit_of_a_classifier(make):
    frame, y = shop(2000)
    assert len(distinct_models(make, frame, np.digitize(y, [1, 6]))) == 1


def test_threads_change_no_bit_of_a_sketched_solve():
    def make(n_jobs):
        return condex.KernelRegressor(n_landmarks=700, length_scale="median", n_jobs=n_jobs)

    assert len(distinct_models(make, *friedman(15_000))) == 1


def test_threads_that_share_a_batch_change_no_bit_of_a_learnt_metric():
    X, y = friedman(2500, 5)
    one, many = (condex.KernelRegressor(n_landmarks=30, n_jobs=n).fit(X, y) for n in (1, 5))
    assert one.model_.to_bytes() == many.model_.to_bytes()


def test_threads_change_no_bit_of_a_distribution():
    def make(n_jobs):
        return distribution().set_params(n_jobs=n_jobs)

    assert len(distinct_models(make, *shop(80))) == 1


@every_transformer
def test_threads_change_no_bit_of_a_transformer(fit):
    frame, y = shop(20_000)
    assert len({fit(frame, y, n_jobs=jobs).model_.to_bytes() for jobs in (1, 2, 3, 7)}) == 1


@every_estimator
def test_eight_threads_share_a_freshly_loaded_model(fit):
    estimator, rows = fit(*shop(50)), shop(500)[0]
    model, gate = reloaded(estimator), threading.Barrier(8)

    def ask(_):
        gate.wait()
        return answers(model, rows)

    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(ask, range(8)):
            assert_array_equal(found, answers(estimator, rows))


@needs_fork
def test_a_forked_child_fits_and_predicts_the_same():
    code = f"""
        import os, sys
        sys.path.insert(0, {str(Path(__file__).parents[1])!r})
        from estimators import ESTIMATORS, answers
        from samples import smooth
        X, y, _ = smooth(5000)
        def everything():
            sizes = {{name: 60 if name == "distribution" else 300 for name in ESTIMATORS}}
            models = [ESTIMATORS[name](X[:n], y[:n], n_jobs=2) for name, n in sizes.items()]
            return [answers(model, X).tobytes() for model in models]
        expected = everything()
        if os.fork() == 0:
            os._exit(everything() != expected)
        print(os.wait()[1])
    """
    assert run_python(code) == "0\n"


@pytest.mark.parametrize(("parent", "child"), [("lightgbm", "condex"), ("condex", "lightgbm")])
@needs_fork
def test_a_child_fits_after_its_parent_ran_another_library_on_threads(parent, child):
    code = f"""
        import os, signal
        import numpy as np
        X = np.random.default_rng(0).random((20_000, 10))

        def fit(library):
            module = __import__(library)
            make = module.BoostingRegressor if library == "condex" else module.LGBMRegressor
            return make(n_estimators=30, n_jobs=2).fit(X, X[:, 0]).score(X, X[:, 0])

        fit({parent!r})
        if os.fork() == 0:
            signal.alarm(100)
            os._exit(fit({child!r}) < 0.5)
        assert os.wait()[1] == 0
    """
    run_python(code)


@pytest.mark.parametrize("finalizing_seconds", [0, 0.3])
def test_the_interpreter_exits_while_daemon_threads_are_in_the_core(finalizing_seconds):
    code = f"""
        import ctypes, os, threading, time
        import numpy as np, condex
        X = np.random.default_rng(0).random((3000, 5))
        y = X[:, 0]
        model = condex.BoostingRegressor(n_estimators=20).fit(X, y).model_
        kernel = condex.KernelRegressor(landmarks=X[:500], length_scale=1, penalty=1).fit(X, y)

        def slow_loss(y, scores):
            time.sleep(0.001)
            return scores - y, np.ones_like(y)

        def slow_kernel(a, b):
            time.sleep(0.001)
            return a @ b

        class SlowRow:
            def __array__(self, dtype=None, copy=None):
                time.sleep(0.001)
                return X[0]

        jobs = [
            lambda: model.predict(X),
            lambda: model.explain(X),
            lambda: kernel.predict(np.broadcast_to(X[0], (10**6, 5))),
            lambda: model.predict_one(SlowRow()),
            lambda: condex.KernelRegressor(n_landmarks=50, length_scale=1).fit(X, y),
            lambda: condex.BoostingRegressor(n_estimators=200).fit(X, y),
            lambda: condex.BoostingRegressor(n_estimators=20, loss=slow_loss).fit(X, y),
            lambda: condex.KernelPCA(2, kernel=slow_kernel, n_landmarks=3).fit(X[:9]),
        ]
        started = threading.Barrier(len(jobs) + 1, timeout=100)

        def repeat(job):
            job()
            started.wait()
            while True:
                job()

        for job in jobs:
            threading.Thread(target=repeat, args=[job], daemon=True).start()
        started.wait()
        time.sleep(0.05)

        # Every thread gets the time to ask for the GIL, during finalization or after it.
        if os.name == "posix":
            libc = ctypes.CDLL(None)
            libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(300_000), None)

        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep({finalizing_seconds})

        time.slow_exit = SlowExit()
    """
    run_python(code)


@pytest.fixture
def slow_model_file(tmp_path):
    X, y = friedman(1000)
    estimator = condex.KernelRegressor(landmarks=X, length_scale=1, penalty=1e-3).fit(X, y)
    estimator.model_.save(tmp_path / "model")
    return tmp_path / "model"


@not_on_windows("__cxa_atexit, by which this delays the exit")
def test_a_daemon_thread_may_poll_for_signals_after_finalization(slow_model_file):
    code = """
        import ctypes, sys, threading, time
        import numpy as np, condex
        model = condex.load(sys.stdin.read())
        rows = np.broadcast_to(np.ones(10), (10**7, 10))
        threading.Thread(target=model.predict, args=[rows], daemon=True).start()
        time.sleep(0.21)
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(300_000), None)
    """
    # Without scikit-learn loaded, finalization fits between two polls.
    run_python(code, input=str(slow_model_file))


def test_a_sub_interpreter_like_mod_wsgis_serves_a_model(slow_model_file):
    # The batch is long enough to take the GIL back for signals on its way.
    request = f"""if True:
        import condex, numpy as np
        model = condex.load({str(slow_model_file)!r})
        print(model.predict(np.ones((500_000, 10)))[-1], flush=True)
    """
    code = f"""
        import _interpreters
        interpreter = _interpreters.create("legacy")
        _interpreters.exec(interpreter, {request!r})
        _interpreters.destroy(interpreter)
    """
    assert float(run_python(code)) == condex.load(slow_model_file).predict(np.ones((1, 10)))[0]


@pytest.mark.parametrize(
    ("config", "before"),
    [("isolated", "pass"), ("isolated", "import condex"), ("legacy", "import condex")],
)
def test_other_sub_interpreters_refuse_the_import_and_leave_the_main_one_working(config, before):
    code = f"""
        import _interpreters
        {before}
        interpreter = _interpreters.create({config!r})
        print(_interpreters.exec(interpreter, "import condex").type.__name__)
        _interpreters.destroy(interpreter)
        from condex import _core
        print(_core.threads(3))
    """
    assert run_python(code).split() == ["ImportError", "3"]


def seconds_to_interrupt(action, delay):
    sent = []

    def interrupt():
        sent.append(time.monotonic())
        press_ctrl_c()

    timer = threading.Timer(delay, interrupt)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            action()
    finally:
        timer.cancel()
    return time.monotonic() - sent[0]


@pytest.fixture(scope="module")
def large():
    return friedman(300_000, 40)


@pytest.mark.parametrize(
    "estimator",
    [
        condex.KernelRegressor(n_landmarks=4000),
        condex.KernelRegressor(n_landmarks=4000, length_scale="median"),
        condex.KernelRegressor(n_landmarks=4000, length_scale=3.0, landmarks="uniform"),
        condex.Regressor(),
        condex.ConditionalDistribution(),
        condex.KernelCCA(n_landmarks=2000),
    ],
    ids=["tuning", "landmarks", "solving", "blend", "distribution", "cca"],
)
def test_ctrl_c_stops_a_fit_within_a_second(estimator, large):
    X, y = large
    assert seconds_to_interrupt(lambda: estimator.fit(X, y), 0.6) < 1
    assert np.isfinite(answers(estimator.fit(X[:50, :3], y[:50]), X[:9, :3])).all()


@pytest.mark.parametrize("method", ["predict", "explain"])
def test_ctrl_c_stops_a_batch_within_a_second(method):
    X, y = friedman(1500)
    model = condex.KernelRegressor(landmarks=X, length_scale=1, penalty=1e-3).fit(X, y).model_
    rows = np.broadcast_to(X[0], (10**7, X.shape[1]))
    assert seconds_to_interrupt(lambda: getattr(model, method)(rows), 0.2) < 1


@pytest.mark.parametrize(
    "imports", ["condex, sklearn.ensemble, lightgbm, xgboost", "xgboost, lightgbm, sklearn, condex"]
)
def test_other_openmp_libraries_load_before_or_after(imports):
    code = f"""
        import {imports}
        from condex.bench import friedman
        X, y = friedman(2000)
        models = [condex.KernelRegressor(n_landmarks=50), condex.BoostingRegressor(n_estimators=30)]
        models += [lightgbm.LGBMRegressor(verbose=-1), xgboost.XGBRegressor(n_estimators=20)]
        print(min(model.fit(X, y).score(X, y) for model in models))
    """
    assert float(run_python(code)) > 0.8
