"""What `Model.explain` promises for every kind of model."""

import numpy as np
import pytest
import scipy.sparse

import condex
from condex import _core
from samples import REGRESSORS, every_classifier, every_regressor, run_python, shop, smooth


@every_regressor
def test_contributions_sum_to_the_prediction_and_follow_the_fitted_column_order(make):
    frame, y = shop()
    model = make().fit(frame, y).model_
    contributions = model.explain(frame[["city", "size"]])
    np.testing.assert_allclose(contributions.sum(axis=1), model.predict(frame), atol=1e-9)
    assert np.corrcoef(contributions[:, 0], frame["size"])[0, 1] > 0.9


@every_classifier
def test_several_classes_add_an_axis(make):
    X, y, _ = smooth()
    model = make().fit(X, np.digitize(y, [0, 0.8])).model_
    assert model.explain(X).shape == (300, 4, 3)
    np.testing.assert_allclose(model.explain(X).sum(axis=1), model.decision_function(X), atol=1e-9)


def test_a_sum_of_models_gets_the_sum_of_their_contributions():
    X, y, _ = smooth()
    parts = [REGRESSORS[name]().fit(X, y).model_ for name in ("kernel", "boosting")]
    cores = [part._core for part in parts]
    blend = condex.Model(_core.Model.combine(cores, [0.25, 0.5], cores[0].head))
    expected = 0.25 * parts[0].explain(X) + 0.5 * parts[1].explain(X)
    np.testing.assert_allclose(blend.explain(X), expected, atol=1e-9)


@every_regressor
def test_an_offset_goes_in_the_baseline(make):
    X, y, _ = smooth()
    offset = np.linspace(0, 1, len(y))
    model = make(loss="poisson").fit(X, np.exp(y + offset), offset=offset).model_
    change = model.explain(X, offset=offset) - model.explain(X, offset=0)
    np.testing.assert_allclose(change, np.c_[np.zeros_like(X), offset], atol=1e-12)
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.explain(X)


@every_regressor
def test_threads_batches_and_storage_change_no_bit(make):
    X, y, _ = smooth(rows=700)
    data = make().fit(X, y).model_.to_bytes()
    serial, parallel = (condex.Model.from_bytes(data, n_jobs) for n_jobs in (1, 2))
    expected = serial.explain(X)
    np.testing.assert_array_equal(parallel.explain(scipy.sparse.csr_array(X)), expected)
    np.testing.assert_array_equal(parallel.explain(X[301:302]), expected[301:302])
    assert parallel.explain(X[:0]).shape == (0, 4)


def test_a_column_shaped_target_keeps_its_axis():
    X, y, _ = smooth()
    assert REGRESSORS["boosting"]().fit(X, y[:, None]).model_.explain(X).shape == (300, 4, 1)


def test_a_loaded_model_explains_and_is_diagnosed_with_numpy_alone(tmp_path):
    X, y, _ = smooth()
    REGRESSORS["blend"]().fit(X, y).save(tmp_path / "model.cdx")
    code = """
        import sys, numpy as np, condex, condex.plot
        model, X = condex.load("model.cdx"), np.eye(3)
        model.explain(X), str(condex.diagnose(model, X, [0, 1, 2]))
        print({"sklearn", "scipy", "pandas", "matplotlib"} & set(sys.modules))
    """
    assert run_python(code, cwd=tmp_path).strip() == "set()"


def test_a_transformer_is_refused():
    X, _, _ = smooth()
    with pytest.raises(ValueError, match="this one is a transformer"):
        condex.Nystroem(n_components=10).fit(X).model_.explain(X)
