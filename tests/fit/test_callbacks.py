import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.callback import FitCallback, ScoringMonitor
from sklearn.metrics import get_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV

import condex
from samples import CLASSIFIERS, REGRESSORS, smooth

X, y, _ = smooth(600, noise=0.3)
X_val, y_val, _ = smooth(400, noise=0.3, seed=1)


class Recorder(FitCallback):
    def __init__(self, stop_after=None):
        self.stop_after, self.events, self.predictions = stop_after, [], []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.events.append(f"end {context.task_name}")
        self.predictions.append(fitted_estimator.predict(X))
        return len(self.predictions) == self.stop_after


@pytest.mark.parametrize(
    ("name", "task"), [("boosting", "round"), ("kernel", "Newton step"), ("blend", "candidate")]
)
def test_each_iteration_is_a_task_and_watching_changes_nothing(name, task):
    recorder, labels = Recorder(), np.where(y > 0.3, "high", "low")
    watched = CLASSIFIERS[name]().set_callbacks(recorder).fit(X, labels)
    tasks = [f"begin {task}", f"end {task}"] * (len(recorder.predictions) - 1)
    assert tasks
    assert recorder.events == ["setup", "begin fit", *tasks, "end fit", "teardown"]
    assert watched.model_.to_bytes() == CLASSIFIERS[name]().fit(X, labels).model_.to_bytes()
    assert_array_equal(recorder.predictions[-1], watched.predict(X))


def test_a_callback_sees_each_round_and_stops_boosting():
    recorder = Recorder(stop_after=7)
    model = condex.BoostingRegressor(n_estimators=50).set_callbacks(recorder).fit(X, y)
    assert model.n_estimators_ == 7
    assert_allclose(recorder.predictions[:7], list(model.staged_predict(X)))


def test_a_stopped_search_for_the_rounds_is_still_refitted():
    model = condex.BoostingRegressor().set_callbacks(Recorder(stop_after=20)).fit(X, y)
    assert model.n_estimators_ == round(20 * 1.15)


def test_a_callback_stops_newton_steps_without_a_warning():
    model = condex.KernelClassifier(n_landmarks=40, penalty=1e-5)
    model.set_callbacks(Recorder(stop_after=2)).fit(X, y > 0.3)
    assert (model.n_iter_, model.stop_reason_) == (2, "callback")


def test_a_stopped_blend_has_the_candidates_so_far():
    model = REGRESSORS["blend"]().set_callbacks(Recorder(stop_after=1)).fit(X, y)
    assert {name: part.weight for name, part in model.components_.items()} == {"trees": 1}


def test_scikit_learns_own_monitor_works_in_a_search():
    monitor = ScoringMonitor(scoring_train="r2")
    model = condex.BoostingRegressor(n_estimators=5).set_callbacks(monitor)
    GridSearchCV(model, {"max_depth": [2]}, cv=2).fit(X, y, sample_weight=1 + X[:, 0] ** 2)
    scores = [row["r2"] for row in monitor.get_logs().train_scores if row["task_name"] == "round"]
    assert (np.diff(np.reshape(scores, (3, 5))) > 0).all()  # Two folds and the refit.


@pytest.mark.parametrize("name", ["roc_auc", "neg_log_loss", "accuracy", "balanced_accuracy"])
def test_a_named_scorer_chooses_the_rounds(name):
    labels, labels_val = (np.where(v > 0.3, "high", "low") for v in (y, y_val))
    weights = 1 + X_val[:, 0] ** 2
    model = condex.BoostingClassifier(scoring=name)
    model.fit(X, labels, X_val=X_val, y_val=labels_val, sample_weight_val=weights)
    score = get_scorer(name)(model, X_val, labels_val, sample_weight=weights)
    assert model.history_["held_out_loss"].min() == pytest.approx(-score)


@pytest.mark.parametrize(
    ("name", "sizes"), [("roc_auc", [356, 4]), ("neg_log_loss", [350, 6, 3, 1])]
)
def test_a_scorer_copes_with_rare_classes(name, sizes):
    labels = np.arange(len(sizes)).repeat(sizes)
    for seed in range(4):
        model = condex.BoostingClassifier(scoring=name, random_state=seed)
        assert np.isfinite(model.fit(X[:360], labels).history_["held_out_loss"]).all()


def test_a_custom_loss_stops_early_by_its_score():
    def squared(y, scores):
        return scores - y, np.ones_like(y)

    model = condex.BoostingRegressor(squared, scoring=lambda y, p: -mean_absolute_error(y, p))
    history = model.fit(X, y, X_val=X_val, y_val=y_val).history_["held_out_loss"]
    assert model.n_estimators_ == history.argmin() < len(history) < 500
    assert history.min() == pytest.approx(mean_absolute_error(y_val, model.predict(X_val)))
    with pytest.raises(ValueError, match="needs scoring"):
        condex.BoostingRegressor(squared, early_stopping=True).fit(X, y)


def test_a_score_weighs_a_blend():
    model = REGRESSORS["blend"](scoring=lambda y, prediction: -np.abs(prediction.std() - 0.2))
    assert model.fit(X, y).predict(X_val).std() == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("scoring", ["no such", 3, lambda estimator, X, y: 0, lambda y, p: np.nan])
def test_a_bad_scoring_is_refused(scoring):
    with pytest.raises(ValueError, match="scoring"):
        condex.BoostingRegressor(scoring=scoring).fit(X, y)
