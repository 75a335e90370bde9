"""What every supervised estimator says about its own model."""

import numpy as np

from condex import _core
from condex._config import native_jobs
from condex._estimators.base import ModelEstimator
from condex._fit.sample import Sample
from condex._model.plain_rows import plain_rows
from condex._typing import ColumnLike, Floats, TableLike

# Importances are averaged over this many training rows, or fewer if they would hold more values.
_MAX_ROWS, _MIN_ROWS, _MAX_VALUES = 256, 8, 2**16


class Explainable(ModelEstimator):
    _kept_rows: Floats

    def explain(self, X: TableLike, *, offset: ColumnLike | None = None) -> Floats:
        """Each feature's contribution to the raw score, with the baseline last.

        The shape is (rows, features + 1), with one more axis for several outputs.
        """
        model = self._fitted_model()
        table, offsets = model._read(X, offset, type(self).__name__)
        return model._shaped(_core.explain(model._core, table, offsets, native_jobs(self.n_jobs)))

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the mean size of `explain`'s contributions on training values."""
        model = self._fitted_model()
        sizes = model._contribution_sizes(_core.Table.dense(self._kept_rows), self.n_jobs)
        shares: Floats = sizes / (sizes.sum() or 1)
        return shares

    def _keep_rows(self, sample: Sample) -> None:
        """Explaining them now would slow every fit, for the few that are asked.

        Each column is shuffled on its own, so that a pickle holds nobody's record.
        """
        count = min(_MAX_ROWS, max(_MIN_ROWS, _MAX_VALUES // sample.schema.width))
        rows = plain_rows(sample.data.sample(count), sample.schema)
        self._kept_rows = np.random.default_rng(0).permuted(rows, axis=0)
