"""condex inside MLflow, Optuna, shap and scikit-learn's own tools, with the real packages."""

import matplotlib
import mlflow
import numpy as np
import optuna
import pandas as pd
import pytest
import shap
import sklearn
import skops.io
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import FitCallback
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import GroupKFold, TunedThresholdClassifierCV, cross_validate
from sklearn.pipeline import make_pipeline

import condex
from estimators import PREDICTORS, each_of
from samples import claims, every_regressor, shop

matplotlib.use("agg")

X, y, _ = claims(600)
GROUPS = np.arange(600) // 4


@each_of(PREDICTORS)
def test_mlflow_saves_and_serves_in_its_default_format(fit, tmp_path):
    frame, target = shop(60)
    estimator, path = fit(frame, target), str(tmp_path / "model")
    own_types = skops.io.get_untrusted_types(data=skops.io.dumps(estimator))
    assert all(name.startswith("condex.") for name in own_types)
    mlflow.sklearn.save_model(estimator, path, skops_trusted_types=own_types, pip_requirements=[])
    for load in (mlflow.sklearn.load_model, mlflow.pyfunc.load_model):
        assert_array_equal(load(path).predict(frame), estimator.predict(frame))


def test_mlflow_logs_the_parameters_of_a_pipeline():
    pipeline = make_pipeline(condex.BoostingRegressor("poisson", exposure="years", max_depth=3))
    mlflow.sklearn.autolog(log_models=False, log_datasets=False, log_post_training_metrics=False)
    try:
        pipeline.fit(X, y)
    finally:
        mlflow.sklearn.autolog(disable=True)
    logged = mlflow.last_active_run().data
    assert logged.params["boostingregressor__exposure"] == "years"
    assert logged.params["boostingregressor__max_depth"] == "3"
    assert logged.metrics["training_score"] == pytest.approx(pipeline.score(X, y))


def test_optuna_prunes_a_fit_through_a_callback():
    class Prune(FitCallback):
        def __init__(self, trial):
            self.trial = trial

        def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
            if context.task_name == "round":
                self.trial.report(fitted_estimator.score(X, y), context.task_id)
                if self.trial.should_prune():
                    raise optuna.TrialPruned

    def objective(trial):
        model = condex.BoostingRegressor(n_estimators=12, learning_rate=[0.5, 0.01][trial.number])
        return model.set_callbacks(Prune(trial)).fit(X, y).score(X, y)

    pruner = optuna.pruners.MedianPruner(n_startup_trials=1, n_warmup_steps=3)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    study.optimize(objective, n_trials=2)
    quick, slow = study.trials
    assert (quick.state.name, slow.state.name) == ("COMPLETE", "PRUNED")
    assert (len(quick.intermediate_values), len(slow.intermediate_values)) == (12, 4)
    assert quick.intermediate_values[11] == pytest.approx(quick.value)


def test_shap_draws_our_explanations():
    frame, target = shop(100)
    model = condex.KernelRegressor(n_landmarks=20).fit(frame, target)
    parts = model.explain(frame)
    explanation = shap.Explanation(
        parts[:, :-1], base_values=parts[:, -1], data=frame.to_numpy(), feature_names=list(frame)
    )
    bars = shap.plots.bar(explanation, show=False).patches
    assert_allclose([bar.get_width() for bar in bars], np.abs(parts[:, [1, 0]]).mean(axis=0))
    pyplot.figure()
    figure = shap.plots.waterfall(explanation[0], show=False).figure
    assert figure.axes[-1].get_xticks()[0] == pytest.approx(model.predict(frame[:1])[0])
    pyplot.close("all")


@every_regressor
def test_inspection_and_named_scorers_need_only_x_with_an_exposure(make):
    model = make(loss="poisson", exposure="years").fit(X, y)
    found = partial_dependence(model, X, ["area"], categorical_features=["area"])
    expected = [model.predict(X.assign(area=area)).mean() for area in found["grid_values"][0]]
    assert_allclose(found["average"][0], expected)
    found = partial_dependence(model, X, ["years"], grid_resolution=3)
    assert_allclose(
        found["average"][0], found["grid_values"][0] * model.predict(X.assign(years=1)).mean()
    )
    new, counts, _ = claims(600, seed=1)
    scoring = "neg_mean_poisson_deviance"
    found = permutation_importance(model, new, counts, scoring=scoring, random_state=0)
    drops = pd.Series(found.importances_mean, X.columns)
    assert drops[["area", "years"]].min() > 2 * abs(drops["noise"])


def test_groups_are_routed_to_the_splitter_and_to_fit():
    model, cv = condex.BoostingRegressor("poisson", exposure="years"), GroupKFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        routed, given = model.set_fit_request(groups=True), {"groups": GROUPS}
        found = cross_validate(
            routed, X, y, cv=cv, scoring="neg_mean_poisson_deviance", params=given
        )
    for score, (train, test) in zip(found["test_score"], cv.split(X, y, GROUPS), strict=True):
        model.fit(X.iloc[train], y[train], groups=GROUPS[train])
        assert -score == pytest.approx(mean_poisson_deviance(y[test], model.predict(X.iloc[test])))


def test_calibration_and_threshold_tuning_take_groups():
    labels = np.where(y > 1, "several", "few")
    with sklearn.config_context(enable_metadata_routing=True):
        skewed = condex.BoostingClassifier(class_weight={"several": 5, "few": 1})
        skewed.set_fit_request(groups=True)
        calibrated = CalibratedClassifierCV(skewed, cv=GroupKFold(2)).fit(X, labels, groups=GROUPS)
        tuned = TunedThresholdClassifierCV(skewed, cv=GroupKFold(2)).fit(X, labels, groups=GROUPS)
    new, counts, _ = claims(2000, seed=1)
    before, after = (log_loss(counts > 1, m.predict_proba(new)) for m in (tuned, calibrated))
    assert after < before
    saved = tuned.estimator_.set_threshold(tuned.best_threshold_).model_.to_bytes()
    assert_array_equal(condex.Model.from_bytes(saved).predict(new), tuned.predict(new))
