"""Threads, forks, signals and import order."""

import os
import signal
import threading
import time

import numpy as np
import pytest

import condex
from condex.bench import friedman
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


def test_a_forked_child_fits_and_predicts_the_same():
    code = """
        import os, condex, condex.bench
        X, y = condex.bench.friedman(4000)
        def answers():
            models = condex.KernelRegressor(n_landmarks=50), condex.BoostingRegressor()
            return [m.set_params(n_jobs=2).fit(X, y).predict(X).tolist() for m in models]
        expected = answers()
        if os.fork() == 0:
            os._exit(answers() != expected)
        print(os.wait()[1])
    """
    assert run_python(code, timeout=60) == "0\n"


@pytest.mark.parametrize(
    "settings",
    [{}, {"length_scale": "median"}, {"length_scale": 3.0, "landmarks": "uniform"}],
    ids=["tuning", "landmarks", "solving"],
)
def test_ctrl_c_stops_a_kernel_fit_within_a_second(settings):
    X, y = friedman(300_000, 40)
    model = condex.KernelRegressor(n_landmarks=4000, **settings)
    sent = []

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Timer(0.6, interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert time.monotonic() - sent[0] < 1
    assert model.set_params(n_landmarks=50).fit(X[:500], y[:500]).score(X[:500], y[:500]) > 0.1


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
