"""`interaction_cst` keeps columns apart."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import condex
from samples import smooth

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(-1, 1, (1500, 3)), columns=[*"abc"])
X["kind"] = rng.choice([*"pqr"], 1500)
X["shop"] = pd.Categorical(rng.integers(300, size=1500))
X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(700, size=1500), "D")
# Every column interacts with every other.
y = np.prod(
    [*(2 + X[name] for name in "abc"), 1 + (X["kind"] == "p"), 2 + X["shop"].cat.codes % 2], axis=0
) * (1 + (X["day"].dt.day_of_week > 4) + (X["day"].dt.year > 2020))


def interacts(model, *names):
    """Whether the scores' mixed difference along these columns is more than rounding."""
    rows, others = X[:200], X[200:400].reset_index(drop=True)
    total = sum(
        (-1) ** size * model.predict(rows.assign(**{name: others[name] for name in changed}))
        for size in range(len(names) + 1)
        for changed in combinations(names, size)
    )
    return np.abs(total).max() > 1e-9


@pytest.mark.parametrize(
    ("constraints", "sets"),
    [
        ("no_interactions", []),
        ([["a", "day"], {1, 3}], [{"a", "day"}, {"b", "kind"}, {"c", "shop"}]),
        ([[0, 1], [1, 2]], [{"a", "b"}, {"b", "c"}, {"kind", "shop", "day"}]),
    ],
)
def test_only_columns_that_share_a_set_interact(constraints, sets):
    model = condex.BoostingRegressor(n_estimators=30, interaction_cst=constraints).fit(X, y)
    assert model.feature_importances_.all()
    for pair in combinations(X, 2):
        assert interacts(model, *pair) == any(set(pair) <= allowed for allowed in sets), pair


def test_pairwise_allows_any_two_columns_and_no_three():
    model = condex.BoostingRegressor(n_estimators=30, interaction_cst="pairwise").fit(X, y)
    assert interacts(model, "a", "kind")
    assert not any(interacts(model, *triple) for triple in combinations(X, 3))
    assert interacts(condex.BoostingRegressor(n_estimators=30).fit(X, y), "a", "b", "kind")


def test_a_set_that_holds_no_branch_back_changes_nothing():
    X, y, _ = smooth(features=4)
    X[:, 1] = 0
    free, held = (
        condex.BoostingClassifier(interaction_cst=sets).fit(X, y > 0.3).model_.to_bytes()
        for sets in (None, [[0, 2, 3]])
    )
    assert free == held


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ("none", "list of sets"),
        (["a", "b"], "list of sets"),
        (3, "list of"),
        ([["z"]], "names 'z'"),
    ],
)
def test_bad_constraints_are_refused(constraints, message):
    with pytest.raises(ValueError, match=f"interaction_cst.*{message}"):
        condex.BoostingRegressor(interaction_cst=constraints).fit(X, y)
