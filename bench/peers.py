"""The peers against which accuracy is measured, each as a function that fits and predicts.

Classifiers return probabilities.
"""

import lightgbm
import numpy as np
from sklearn.model_selection import train_test_split


def catboost_defaults(X, y, X_test, classifies):
    import catboost

    names = list(X.select_dtypes("category"))

    def as_text(frame):
        return frame.assign(**{name: frame[name].astype(str).fillna("missing") for name in names})

    kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
    model = kind(verbose=False, allow_writing_files=False).fit(as_text(X), y, cat_features=names)
    return (model.predict_proba if classifies else model.predict)(as_text(X_test))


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
    model = fit_tuned_lightgbm(X, y, classifies)
    return (model.predict_proba if classifies else model.predict)(X_test)
