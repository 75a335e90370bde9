"""Other libraries' names for our parameters, and the errors that point to ours.

docs/migrating.md shows `RENAMES`, and a test holds it to that.
"""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, NamedTuple


class Rename(NamedTuple):
    # As it is written in a call, or empty if there is nothing like it.
    ours: str
    # Names in scikit-learn, LightGBM, XGBoost and CatBoost, with spaces between them.
    theirs: str
    note: str = ""


_BOOSTING = [
    Rename(
        "n_estimators",
        "max_iter num_boost_round num_iterations iterations",
        "A number turns early stopping off, unless you pass `X_val`.",
    ),
    Rename("learning_rate", "eta"),
    Rename("max_leaf_nodes", "num_leaves max_leaves"),
    Rename("max_depth", "depth", "`None` means no limit."),
    Rename(
        "min_samples_leaf",
        "min_child_samples min_data_in_leaf min_child_weight min_sum_hessian_in_leaf",
        "It counts rows, whatever their weights.",
    ),
    Rename("max_bins", "max_bin border_count", "It is at most 255."),
    Rename("l2_regularization", "reg_lambda lambda_l2 l2_leaf_reg"),
    Rename("subsample", "bagging_fraction bagging_freq subsample_freq", "Each round draws anew."),
    Rename(
        "max_features",
        "feature_fraction feature_fraction_bynode colsample_bytree colsample_bylevel "
        "colsample_bynode",
        "Each leaf draws anew.",
    ),
    Rename(
        "early_stopping",
        "early_stopping_rounds early_stopping_round n_iter_no_change",
        "It is on by default, with a patience that follows from the learning rate.",
    ),
]
_SHARED = [
    Rename("monotonic_cst", "monotone_constraints"),
    Rename("interaction_cst", "interaction_constraints"),
    Rename(
        "categorical_features",
        "categorical_feature cat_features enable_categorical",
        "Only columns of numbers need it.",
    ),
    Rename("loss", "objective loss_function", "A custom loss has the form `(y, scores)`."),
    Rename("quantile", "alpha quantile_alpha"),
    Rename("tweedie_power", "tweedie_variance_power power"),
    Rename("class_weight", "scale_pos_weight is_unbalance class_weights"),
    Rename("scoring", "eval_metric metric"),
    Rename("cv", "validation_fraction"),
    Rename("random_state", "seed random_seed"),
    Rename("n_jobs", "num_threads nthread thread_count"),
    Rename("verbose", "verbosity silent"),
    Rename("fit(X_val=, y_val=)", "eval_set eval_X eval_y", "Without them, `fit` holds rows out."),
    Rename("fit(sample_weight_val=)", "eval_sample_weight sample_weight_eval_set"),
    Rename("fit(offset=)", "init_score base_margin baseline", "Pass it to `predict` too."),
    Rename("warm_start", "init_model xgb_model"),
    Rename("set_callbacks()", "callbacks", "It takes scikit-learn's callbacks."),
    Rename("staged_predict()", "num_iteration iteration_range"),
    Rename("model_.decision_function()", "raw_score output_margin"),
    Rename("explain()", "pred_contrib pred_contribs"),
]
_KERNEL = [
    Rename("penalty", "alpha C", "It is `alpha` over the number of rows."),
    Rename("length_scale", "gamma", "For RBF it is `(2 * gamma) ** -0.5`."),
]
_ABSENT = [
    Rename(
        "",
        "reg_alpha lambda_l1 min_split_gain min_gain_to_split gamma",
        "Regularize with `l2_regularization` or `min_samples_leaf`.",
    ),
    Rename(
        "",
        "boosting_type booster tree_method device task_type",
        "Trees are grown from histograms, on CPUs.",
    ),
    Rename("", "group qid", "There are no ranking losses."),
]
RENAMES = [*_BOOSTING, *_SHARED, *_KERNEL, *_ABSENT]


def advice(name: str, estimator: Any, accepted: Collection[str]) -> str:
    """What to use in place of a keyword that a call does not accept, as sentences."""
    own = type(estimator)._get_param_names()
    if name in own:
        return f" It is a parameter of {type(estimator).__name__}() itself."
    rows = [row for row in RENAMES if name in (row.ours, *row.theirs.split())]
    for ours, _, note in rows:
        if ours in own:
            return f" Use {type(estimator).__name__}({ours}=...). {note}".rstrip()
    for row in rows:
        method = row.ours.partition("(")[0].removeprefix("model_.")
        if row in _BOOSTING:
            return f" Only BoostingRegressor and BoostingClassifier take that, as {row.ours}."
        if not row.ours:
            return f" Nothing here is like it. {row.note}"
        if "(" in row.ours and hasattr(estimator, "predict" if "." in row.ours else method):
            return f" Use {row.ours}. {row.note}".rstrip()
    return "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, accepted, 1))
