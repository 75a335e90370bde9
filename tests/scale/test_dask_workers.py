"""What a fit does to its workers, and what happens if one goes."""

import os
import threading
import time

import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client, get_worker
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import condex
import condex.dask
from platforms import press_ctrl_c


@pytest.fixture
def client():
    with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as started:
        yield started


def on_both_workers(client, X):
    halves = zip(np.array_split(X, 2), sorted(client.nthreads()), strict=True)
    return da.concatenate(
        [
            da.from_delayed(client.scatter(half, workers=[worker], hash=False), half.shape, X.dtype)
            for half, worker in halves
        ]
    )


@pytest.mark.parametrize("victim", [0, 1], ids=["the hub's", "another"])
def test_a_worker_lost_in_a_fit_gives_an_error_and_the_cluster_goes_on(client, victim):
    X = np.random.default_rng(0).random((400, 2))
    doomed = sorted(client.nthreads())[victim]

    def fatal_loss(y, scores):
        if scores.any() and get_worker().address == doomed:
            psutil.Process().kill()
        return scores - y, np.ones_like(y)

    estimator, start = condex.BoostingRegressor(loss=fatal_loss, n_estimators=5), time.monotonic()
    with pytest.raises(RuntimeError, match="was lost during the fit"):
        condex.dask.fit(estimator, on_both_workers(client, X), X[:, 0])
    assert time.monotonic() - start < 60
    assert not hasattr(estimator, "model_")

    client.wait_for_workers(2)
    estimator.set_params(loss="squared_error")
    assert condex.dask.fit(estimator, on_both_workers(client, X), X[:, 0]).score(X, X[:, 0]) > 0.9


@pytest.mark.parametrize("victim", [0, 1], ids=["the hub's", "another"])
def test_a_frozen_worker_gives_an_error_and_can_work_again_once_it_thaws(
    client, monkeypatch, victim
):
    X = np.random.default_rng(0).random((400, 2))
    address, frozen = sorted(client.run(os.getpid).items())[victim]

    def freezing_loss(y, scores):
        if scores.any() and os.getpid() == frozen and not hasattr(get_worker(), "has_frozen"):
            get_worker().has_frozen = True
            psutil.Process().suspend()
        return scores - y, np.ones_like(y)

    estimator = condex.BoostingRegressor(loss=freezing_loss, n_estimators=5)
    lazy = on_both_workers(client, X)
    # A worker that is still importing is silent too.
    condex.dask.fit(condex.BoostingRegressor(n_estimators=1), lazy, X[:, 0])
    try:
        with monkeypatch.context() as patch:
            patch.setattr("condex.dask._fit._LONGEST_SILENCE_SECONDS", 3)
            with pytest.raises(RuntimeError, match=f"the worker {address} was lost"):
                condex.dask.fit(estimator, lazy, X[:, 0])
    finally:
        psutil.Process(frozen).resume()
    assert not hasattr(estimator, "model_")
    assert condex.dask.fit(estimator, lazy, X[:, 0]).score(X, X[:, 0]) > 0.9


def test_workers_use_only_the_threads_that_dask_gave_them(client):
    X = np.random.default_rng(0).random((40_000, 10))

    def loss_that_counts_threads(y, scores):
        # A thread that Python did not start is one of the core's.
        native = psutil.Process().num_threads() - threading.active_count()
        assert native == idle[get_worker().address]
        return scores - y, np.ones_like(y)

    condex.dask.fit(
        condex.BoostingRegressor(n_estimators=1), on_both_workers(client, X[:9]), X[:9, 0]
    )
    idle = client.run(lambda: psutil.Process().num_threads() - threading.active_count())
    estimator = condex.BoostingRegressor(loss=loss_that_counts_threads, n_estimators=3, n_jobs=8)
    condex.dask.fit(estimator, on_both_workers(client, X), X[:, 0])
    assert estimator.n_jobs == estimator.model_._n_jobs == 8
    assert estimator.n_estimators_ == 3


def threaded_client(workers):
    return Client(
        n_workers=workers,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
    )


def test_workers_may_be_threads_of_one_process():
    X = np.random.default_rng(0).random((400, 2))
    y, weights = np.sin(5 * X[:, 0]), np.arange(400) % 3
    kernel = condex.KernelRegressor(n_landmarks=20, length_scale=1.0, penalty=1e-6, loss="huber")
    with threaded_client(2) as client:
        lazy = on_both_workers(client, X)
        # The blend learns a metric, which amplifies the rounding of another order of summing.
        for estimator, bound in (
            (kernel, 1e-4),
            (condex.Regressor(n_landmarks=10, max_trees=4), 2e-3),
        ):
            fitted = condex.dask.fit(clone(estimator), lazy, y, sample_weight=weights)
            assert_allclose(fitted.predict(X), estimator.fit(X, y, weights).predict(X), atol=bound)
        with pytest.warns(ConvergenceWarning) as caught:
            condex.dask.fit(kernel.set_params(max_iter=1), lazy, y)
        assert [warning.category for warning in caught].count(ConvergenceWarning) == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_the_fit_on_the_workers_too(workers):
    X = np.random.default_rng(0).random((400, 2))

    def slow_loss(y, scores):
        if not scores.any() and X[0, 0] in y:
            press_ctrl_c()
        time.sleep(0.05)
        return scores - y, np.ones_like(y)

    estimator = condex.BoostingRegressor(loss=slow_loss, n_estimators=1000, learning_rate=0.1)
    with threaded_client(workers) as client:
        lazy = on_both_workers(client, X) if workers == 2 else da.from_array(X)
        with pytest.raises(KeyboardInterrupt):
            condex.dask.fit(estimator, lazy, X[:, 0])
        assert not hasattr(estimator, "model_")
        for worker in client.nthreads():
            assert client.submit(abs, -1, workers=[worker], pure=False).result(timeout=20) == 1


@pytest.mark.parametrize("has_default", [False, True])
def test_a_client_that_is_not_the_default(has_default):
    X = np.random.default_rng(0).normal(size=(600, 2))
    local = condex.BoostingRegressor(n_estimators=3).fit(X, X[:, 0])
    settings = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        Client(n_workers=0, processes=False, set_as_default=has_default, **settings),
        Client(n_workers=2, set_as_default=False, **settings) as client,
    ):
        pairs = zip(np.split(X, 2), client.nthreads(), strict=True)
        parts = [client.scatter([part], workers=[worker])[0] for part, worker in pairs]
        lazy = da.concatenate([da.from_delayed(part, (300, 2), float) for part in parts])
        estimator = condex.BoostingRegressor(n_estimators=3)
        condex.dask.fit(estimator, lazy, lazy[:, 0], client=client)
        assert client.get_events("condex")[-1][1]["workers"] == 2
    assert_allclose(estimator.predict(X), local.predict(X), atol=1e-9)
