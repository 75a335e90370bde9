"""NGBoost and scikit-survival, as a program for an environment of their own.

Each needs an older pandas or scikit-learn than condex does. bench/distribution.py runs this as

    python distribution_peers.py {ngboost,cox,boosting} FILE.npz

and reads the answers from the same file.
"""

import sys
import time

import numpy as np
from ngboost import NGBRegressor
from sksurv.ensemble import GradientBoostingSurvivalAnalysis
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv


def ngboost(X, y, X_test):
    """The mean and standard deviation of a normal for each row."""
    found = NGBRegressor(verbose=False, random_state=0).fit(X, y).pred_dist(X_test)
    return np.column_stack([found.loc, found.scale])


def _survival(model, X, y, event, X_test, times):
    model.fit(X, Surv.from_arrays(event, y))
    curves = model.predict_survival_function(X_test, return_array=True)
    steps = np.searchsorted(model.unique_times_, times, side="right")
    return np.column_stack([np.ones(len(curves)), curves])[:, steps]


def cox(**data):
    # Without a penalty, one-hot columns make the Hessian singular.
    return _survival(CoxPHSurvivalAnalysis(alpha=1.0), **data)


def boosting(**data):
    return _survival(GradientBoostingSurvivalAnalysis(random_state=0), **data)


if __name__ == "__main__":
    name, path = sys.argv[1:]
    peer = {"ngboost": ngboost, "cox": cox, "boosting": boosting}[name]
    given = dict(np.load(path))
    start = time.process_time()
    answers = peer(**given)
    np.savez(path, answers=answers, seconds=time.process_time() - start)
