"""Every serializer gives back what it was given, or raises. None crashes the interpreter."""

import copy
import io
import pickle
from functools import partial

import cloudpickle
import joblib
import pytest
import skops.io
from numpy.testing import assert_array_equal

import condex
from estimators import answers, every_estimator
from samples import run_python, shop, smooth


def through_pickle(protocol, original):
    return pickle.loads(pickle.dumps(original, protocol))


def through_joblib(original):
    file = io.BytesIO()
    joblib.dump(original, file)
    file.seek(0)
    return joblib.load(file)


def through_skops(original):
    data = skops.io.dumps(original)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


ROUND_TRIPS = [
    *(partial(through_pickle, protocol) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)),
    copy.copy,
    copy.deepcopy,
    lambda original: pickle.loads(cloudpickle.dumps(original)),
    through_joblib,
    through_skops,
]


@every_estimator
def test_estimators_and_models_survive_every_serializer(fit):
    frame, y = shop(60)
    estimator = fit(frame, y)
    expected = answers(estimator, frame)
    for round_trip in ROUND_TRIPS:
        for original in (estimator, estimator.model_):
            restored = round_trip(original)
            assert type(restored) is type(original)
            assert_array_equal(answers(restored, frame), expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda: condex.KernelRegressor(n_landmarks=20),
        lambda: condex.KernelPCA(n_landmarks=20),
        lambda: condex.KernelPCA(n_landmarks=20, kernel="cosine"),
    ],
)
def test_partial_fit_goes_on_after_every_serializer(make):
    X, y, _ = smooth(120)
    expected = make().partial_fit(X[:60], y[:60]).partial_fit(X[60:], y[60:])
    method = "predict" if hasattr(expected, "predict") else "transform"
    for round_trip in ROUND_TRIPS:
        resumed = round_trip(make().partial_fit(X[:60], y[:60])).partial_fit(X[60:], y[60:])
        assert_array_equal(getattr(resumed, method)(X), getattr(expected, method)(X))


def test_an_uninitialized_object_of_any_bound_class_raises():
    code = """
        import pickle
        import condex
        from condex import _core

        def raises(action, *arguments):
            try:
                action(*arguments)
            except (TypeError, AttributeError):
                return True
            return False

        def use(blank, name):
            member = getattr(blank, name)
            if callable(member):
                member()

        classes = [c for c in vars(_core).values() if type(c) is type(_core.Model)]
        assert len(classes) > 10
        for cls in classes:
            for name, member in vars(cls).items():
                if isinstance(member, property) or type(member).__name__ == "instancemethod":
                    if name not in ("__init__", "__doc__", "__members__"):
                        assert raises(use, cls.__new__(cls), name), (cls, name)
            for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
                assert raises(pickle.dumps, cls.__new__(cls), protocol), cls
        assert raises(condex.Model, _core.Model.__new__(_core.Model))
        blank = condex.Model.__new__(condex.Model)
        assert raises(blank.predict_one, [0.0]) and raises(blank.predict, [[0.0]])
        assert raises(pickle.dumps, blank)
    """
    run_python(code)
