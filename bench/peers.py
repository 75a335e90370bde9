"""The peers against which accuracy is measured, each as a function that fits and predicts.

Classifiers return probabilities.
"""

import lightgbm
import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split


def _as_text(frame):
    names = frame.select_dtypes("category")
    return frame.assign(**{name: frame[name].astype(str).fillna("missing") for name in names})


def _catboost(X, classifies, **options):
    import catboost

    kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
    names = list(X.select_dtypes("category"))
    return kind(cat_features=names, verbose=False, allow_writing_files=False, **options)


def answers(model, X, classifies):
    return (model.predict_proba if classifies else model.predict)(X)


def catboost_defaults(X, y, X_test, classifies):
    return answers(_catboost(X, classifies).fit(_as_text(X), y), _as_text(X_test), classifies)


def five_catboosts(X, y, X_test, classifies):
    """The mean of five, each stopped on its own fold."""
    each, text = [], _as_text(X)
    folds = (StratifiedKFold if classifies else KFold)(5, shuffle=True, random_state=0)
    for train, held_out in folds.split(X, y):
        model = _catboost(X, classifies, learning_rate=0.05, iterations=3000, od_wait=50)
        model.fit(text.iloc[train], y[train], eval_set=(text.iloc[held_out], y[held_out]))
        each.append(answers(model, _as_text(X_test), classifies))
    return np.mean(each, axis=0)


def fit_tuned_lightgbm(X, y, classifies, shuffle=True):
    """Stops on 15% of the rows (the last, if not shuffled), then refits on all of them."""
    kind = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
    model = kind(
        n_estimators=2000,
        learning_rate=0.05,
        colsample_bytree=0.8,
        min_child_samples=10,
        verbose=-1,
    )
    train, held_out = train_test_split(
        np.arange(len(y)), test_size=0.15, shuffle=shuffle, random_state=0
    )
    model.fit(
        X.iloc[train],
        y[train],
        eval_X=X.iloc[held_out],
        eval_y=y[held_out],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return model.set_params(n_estimators=model.best_iteration_).fit(X, y)


def tuned_lightgbm(X, y, X_test, classifies):
    return answers(fit_tuned_lightgbm(X, y, classifies), X_test, classifies)


def chimeraboost_defaults(X, y, X_test, classifies):
    import chimeraboost

    kind = chimeraboost.ChimeraBoostClassifier if classifies else chimeraboost.ChimeraBoostRegressor
    positions = X.columns.get_indexer(X.select_dtypes("category").columns).tolist()
    model = kind(random_state=0).fit(_as_text(X), y, cat_features=positions)
    return answers(model, _as_text(X_test), classifies)


def realmlp_defaults(X, y, X_test, classifies):
    """It takes no missing numbers, and by default stops on errors rather than log loss."""
    import pytabkit

    def filled(frame):
        return _as_text(frame).fillna(X.median(numeric_only=True))

    model = pytabkit.RealMLP_TD_Regressor(random_state=0)
    if classifies:
        model = pytabkit.RealMLP_TD_Classifier(
            random_state=0, val_metric_name="cross_entropy", use_ls=False
        )
    model.fit(filled(X), y, cat_col_names=list(X.select_dtypes("category")))
    return answers(model, filled(X_test), classifies)
