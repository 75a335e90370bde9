import threading
import time

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from condex import KernelCCA, KernelPCA, Nystroem
from platforms import needs_memory_cap, press_ctrl_c
from samples import run_python, smooth

every_transformer = pytest.mark.parametrize("make", [Nystroem, KernelPCA, KernelCCA])


INDEFINITE = dict.fromkeys(
    ["check_positive_only_tag_during_fit", "check_estimators_dtypes"],
    "the check's precomputed matrix is not positive semi-definite",
)


@parametrize_with_checks(
    [Nystroem(), KernelPCA(), KernelCCA(), Nystroem("cosine"), KernelPCA(kernel="precomputed")],
    expected_failed_checks=lambda estimator: (
        INDEFINITE if estimator.kernel == "precomputed" else {}
    ),
    xfail_strict=False,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_cross_validation_cuts_a_precomputed_kernel_on_both_axes():
    X, y, _ = smooth()
    pipeline = make_pipeline(Nystroem("precomputed", n_components=60), Ridge(0.01))
    assert cross_val_score(pipeline, rbf_kernel(X), y).min() > 0.9


@every_transformer
@pytest.mark.parametrize(
    "parameters",
    [
        {"kernel": "sigmoid"},
        {"n_components": 0},
        {"n_components": 1.5},
        {"gamma": -1},
        {"gamma": np.nan},
        {"gamma": 1, "length_scale": 1},
        {"gamma": 1, "kernel": "matern32"},
        {"gamma": 1, "kernel": np.dot},
        {"length_scale": 0},
        {"length_scale": [1, 2]},
        {"length_scale": "auto"},
        {"length_scale": 1, "kernel": "linear"},
        {"degree": 2.5, "kernel": "poly"},
        {"coef0": -1, "kernel": "poly"},
        {"kernel_params": {"gamma": 1}},
        {"landmarks": "random"},
        {"landmarks": np.ones((4, 7))},
        {"landmarks": np.ones((0, 3))},
        {"landmarks": np.ones((4, 7)), "kernel": "cosine"},
        {"n_jobs": 0},
    ],
    ids=lambda parameters: str(parameters)[:40],
)
def test_a_bad_parameter_is_named(make, parameters):
    X = smooth(30)[0]
    with pytest.raises(ValueError, match=next(iter(parameters))):
        make(**parameters).fit(X, X)


@pytest.mark.parametrize(
    ("estimator", "X", "message"),
    [
        (KernelPCA(11, n_landmarks=10), np.eye(20), "which the landmarks limit"),
        (Nystroem(), [[1.0], [np.inf]], "column 0 contains infinity"),
        (Nystroem("poly", degree=90), [[1e3], [2e3]], "too large for a linear or polynomial"),
        (Nystroem("linear"), [[1e16], [2e16]], "too large for a linear or polynomial"),
        (Nystroem("precomputed"), np.ones((3, 4)), "must be square"),
        (Nystroem("precomputed"), np.triu(np.ones((3, 3))), "not symmetric"),
        (Nystroem("precomputed"), 1 - np.eye(3), "not positive semi-definite"),
        (Nystroem("precomputed"), -np.eye(3), "not positive semi-definite"),
        (Nystroem("precomputed"), 2 - np.eye(3), "not positive semi-definite"),
        (Nystroem("precomputed", landmarks=[0, 3]), np.eye(3), "positions below 3"),
        (Nystroem(lambda x, z: np.nan), np.eye(3), "NaN or infinity"),
    ],
)
def test_bad_input_is_explained(estimator, X, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X)


def test_an_error_in_a_kernel_function_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Nystroem(lambda x, z: 1 / 0, n_components=5, landmarks="rpcholesky").fit(smooth()[0])


@needs_memory_cap
def test_too_many_landmarks_are_refused_at_once_under_a_memory_cap():
    code = """
        import resource, numpy as np, condex
        X = np.arange(300_000.0)[:, None]
        fits = condex.Nystroem(n_components=200_000).fit, condex.KernelPCA(n_landmarks=200_000).fit
        resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9, 4 * 10**9))
        for fit in fits:
            try:
                fit(X)
            except MemoryError as error:
                print(str(error).split("; ")[-1])
    """
    assert run_python(code, timeout=30) == "lower n_components\nlower n_landmarks\n"


@pytest.mark.parametrize(
    "estimator",
    [
        Nystroem(n_components=4000, landmarks="rpcholesky"),
        Nystroem(n_components=5000, landmarks="uniform"),
        KernelPCA(500, landmarks="uniform"),
    ],
    ids=["sampling", "factoring", "covariance"],
)
def test_ctrl_c_stops_a_fit_within_a_second(estimator):
    X, sent = smooth(200_000, 20)[0], []

    def interrupt():
        sent.append(time.monotonic())
        press_ctrl_c()

    threading.Timer(0.4, interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        estimator.fit_transform(X)
    assert time.monotonic() - sent[0] < 1
    assert np.isfinite(estimator.fit_transform(X[:50])).all()


@every_transformer
def test_only_a_verbose_fit_shows_progress(make, capsys):
    X = smooth(30)[0]
    make().fit(X, X)
    assert capsys.readouterr() == ("", "")
    make(verbose=True).fit(X, X)
    assert f"{make.__name__}: 100%" in capsys.readouterr().err
