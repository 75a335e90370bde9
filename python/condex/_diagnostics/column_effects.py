"""What a model does along each column, beside what happened there."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np

from condex import _core
from condex._diagnostics.effect_tables import Effects, EffectTable
from condex._diagnostics.features import Feature, bin_feature, native_model
from condex._diagnostics.outcomes import output_names, read_outcomes, read_row_weights
from condex._diagnostics.rates import own_exposures
from condex._input import checks
from condex._input.source import column_names, column_positions
from condex._input.tables import take_columns
from condex._model import Model
from condex._model.plain_rows import plain_rows, plain_values, without_targets
from condex._typing import Array, ColumnLike, Floats, TableLike

_MAX_BINS = 254
# One call reads or predicts at most this many values of X, which keeps a wide table's copies small.
_MAX_VALUES = 2**22


def effects(
    model: Any,
    X: TableLike,
    y: ColumnLike | None = None,
    sample_weight: ColumnLike | None = None,
    *,
    offset: ColumnLike | None = None,
    features: Sequence[str | int] | None = None,
    bins: int = 16,
    sample_size: int = 256,
) -> Effects:
    """For each column, a table of its bins or levels: the fitted effect, and actual and expected.

    The effect is partial dependence on the raw score: its mean when rows of X are given a bin's
    values in that column, less the weighted mean of all bins.

    Parameters
    ----------
    model : fitted condex estimator, or Model
        A regressor or classifier, which may come from `convert`.
    X, y, sample_weight, offset
        As for `diagnose`. Without y there is nothing actual.
    features : names or positions, optional
        The columns to report. By default they are all but the exposure.
    bins : int
        The most bins into which a column of numbers is cut.
    sample_size : int
        The most rows that an effect is averaged over. Everything else is summed over all rows.

    Returns
    -------
    Effects
        A dict from each column's name to a dict of arrays, which `pandas.DataFrame` takes. It
        prints as text, renders in a notebook and has `plot`.

    Examples
    --------
    >>> from condex import BoostingRegressor
    >>> X, y = [["town"], ["city"]] * 100, [1, 4] * 100
    >>> table = effects(BoostingRegressor("poisson").fit(X, y), X, y)["column 0"]
    >>> table["bin"].tolist(), table["relativity"].round(1).tolist()
    (['city', 'town'], [2.0, 0.5])
    """
    native = _supervised_model(model)
    checks.integer("bins", bins, 2, _MAX_BINS)
    checks.integer("sample_size", sample_size, 2)
    given = {"y": y, "sample_weight": sample_weight, "offset": offset}
    X, [y, sample_weight, offset] = take_columns(X, given)
    core, table = native._core, native._reader.read(X)
    schema, classes = core.schema, None if native.classes is None else native.classes.tolist()
    if table.rows == 0:
        raise ValueError("X has no rows")
    weights = read_row_weights(sample_weight, table.rows)
    if y is None:
        totals = {"expected": _expected(native, X, offset)}
    else:
        outcomes = read_outcomes(native, X, y, weights, offset)
        totals = {"actual": outcomes.actual, "expected": outcomes.predicted}
    totals = {name: values * weights[:, None] for name, values in totals.items()}
    if (exposures := own_exposures(native, table, offset)) is not None:
        weights = weights * exposures
    if not weights.any():
        raise ValueError("the exposure is zero in every row")

    counted = np.flatnonzero(weights)
    data = without_targets(table, schema)
    if len(counted) < table.rows:
        data, weights = data.select(counted), weights[counted]
        totals = {name: values[counted] for name, values in totals.items()}
    tabulate = _Tabulator(native, data, weights, totals, sample_size)
    names = column_names(schema.names, schema.width)
    columns = [j for j in range(schema.width) if j != schema.exposure]
    if features is not None:
        columns = column_positions(features, schema, "features")
    tables = {
        names[j]: tabulate(j, coded, names[j], bins)
        for some in batched(columns, max(1, _MAX_VALUES // len(weights)), strict=False)
        for j, coded in zip(some, _core.coded_columns(data, some), strict=True)
    }
    return Effects(tables, output_names(classes, core.outputs), core.head.link.name)


def _supervised_model(model: Any) -> Model:
    native = model._fitted_model() if hasattr(model, "_fitted_model") else native_model(model)
    if native is None or native._core.head.task == _core.Task.transform:
        raise TypeError(
            f"effects needs a condex regressor or classifier, not a {type(model).__name__}; "
            "condex.convert makes one of a LightGBM or XGBoost model"
        )
    return native


def _expected(model: Model, X: TableLike, offset: ColumnLike | None) -> Floats:
    core = model._core
    if model.classes is None:
        values = model.predict(X, offset=offset)
    elif core.head.link != _core.Link.identity:
        values = model.predict_proba(X, offset=offset)
    else:
        values = model.predict(X, offset=offset)
        values = values if values.ndim == 2 else values[:, None] == model.classes
    return values.reshape(len(values), -1)[:, -core.outputs :].astype(np.float64)


class _Tabulator:
    """Makes one column's table at a time, from rows of positive weight."""

    def __init__(
        self,
        model: Model,
        data: _core.Dataset,
        weights: Floats,
        totals: dict[str, Floats],
        sample_size: int,
    ) -> None:
        self._model, self._weights, self._totals = model, weights, totals
        self._schema = schema = model._core.schema
        self._kinds = schema.kinds
        rng = np.random.default_rng(0)
        shares = weights / weights.sum()
        if len(weights) > sample_size:
            drawn = np.sort(rng.choice(len(weights), sample_size, p=shares))
            data, shares = data.select(drawn), np.full(sample_size, 1 / sample_size)
        self._shares = shares
        # Where in a bin's weight the values are taken, and which sampled row gets each.
        self._quantiles = (np.arange(len(shares)) + 0.5) / len(shares)
        self._pairing = rng.permutation(len(shares))
        self._sample = plain_rows(data, schema)
        self._copies = self._sample[None].copy()

    def __call__(self, j: int, coded: Floats, name: str, max_bins: int) -> EffectTable:
        labels = self._schema.column(j).levels.tolist()
        levels = [f"{label:.16g}" if type(label) is float else str(label) for label in labels]
        feature = Feature(name, coded, levels or None, self._kinds[j] == _core.ColumnKind.date)
        bins = bin_feature(feature, _MAX_BINS if levels else max_bins)
        codes = bins.codes.astype(np.intp)
        counts = np.bincount(codes)
        used = np.flatnonzero(counts)

        def summed(values: Floats) -> Floats:
            return np.stack([np.bincount(codes, column)[used] for column in values.T], axis=1)

        weights = summed(self._weights[:, None])
        draws = coded[self._draw(bins.codes, counts[used], weights[:, 0])]
        scores = self._dependence(j, plain_values(draws[:, self._pairing], self._schema, j))
        effect = scores - np.average(scores, axis=0, weights=weights[:, 0])
        table: EffectTable = {"bin": np.array(bins.labels, object)[used]}
        if not levels:
            table["value"] = _middles(draws, feature.is_date)
        table |= {"rows": counts[used], "weight": weights[:, 0], "effect": effect}
        if self._model._core.head.link == _core.Link.log:
            table["relativity"] = np.exp(effect)
        table |= {key: summed(values) / weights for key, values in self._totals.items()}
        return table

    def _draw(self, codes: Array, counts: Array, weights: Floats) -> Array:
        """Bins × sample: rows that are evenly spaced in each bin's weight."""
        order, ends = np.argsort(codes, kind="stable"), counts.cumsum()[:, None]
        goals = (weights.cumsum() - weights)[:, None] + np.outer(weights, self._quantiles)
        places = self._weights[order].cumsum().searchsorted(goals)
        return np.asarray(order[places.clip(ends - counts[:, None], ends - 1)])

    def _dependence(self, j: int, values: Floats) -> Floats:
        """Bins × outputs: the sample's mean score with each bin's values in column j."""
        core, step = self._model._core, max(1, _MAX_VALUES // self._sample.size)
        if len(self._copies) < (needed := min(step, len(values))):
            self._copies = np.repeat(self._sample[None], needed, axis=0)
        means = []
        for start in range(0, len(values), step):
            rows = self._copies[: min(step, len(values) - start)]
            rows[:, :, j] = values[start : start + step]
            table = _core.Table.dense(rows.reshape(-1, rows.shape[2]))
            offsets = np.zeros((table.rows, core.outputs))
            scores = core.predict(table, offsets, _core.Output.unit_scores, self._model._jobs)
            means.append(self._shares @ scores.reshape(len(rows), -1, core.outputs))
        self._copies[:, :, j] = self._sample[:, j]
        return np.concatenate(means)


def _middles(draws: Floats, is_date: bool) -> Array:
    """Each bin's median, which is NaN or NaT for the missing values."""
    middles = np.sort(draws, axis=1)[:, draws.shape[1] // 2]
    return middles.astype("datetime64[s]") if is_date else middles
