"""What kernel PCA keeps of the batches that it has seen."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from condex import _core
from condex._input.first_batch import check_batch
from condex._model.plain_rows import without_targets
from condex._nystroem.space import Mapping, sign_step
from condex._typing import Floats, TableLike


class Batch(NamedTuple):
    X: TableLike
    jobs: int
    owner: str


@dataclass(frozen=True)
class RunningFeatures:
    """The moments of a fixed feature map, in memory that does not grow with the rows."""

    features: Mapping
    size: int
    landmarks: int
    rows: int
    moments: _core.FeatureMoments
    # The sum of k(x, x), and the features of the rows that choose the signs.
    diagonal: float
    sample: Floats
    first_batch: Floats | None = None

    @classmethod
    def of(
        cls, batch: Batch, features: Mapping, size: int, landmarks: int, before: int = 0
    ) -> Self:
        """The sums of one batch, which follows `before` rows."""
        rows, features_at, mean_diagonal = features.read(*batch)
        if rows == 0:
            raise ValueError("X has 0 rows")
        blocks = _core.FeatureRows(lambda *ends: features_at(np.arange(*ends)), rows, size)
        moments = _core.FeatureMoments(blocks, batch.jobs)
        step = sign_step(before + rows, landmarks)
        sample = features_at(np.arange(-before % step, rows, step))
        diagonal = rows * mean_diagonal(batch.jobs)
        return cls(features, size, landmarks, rows, moments, diagonal, sample)

    def checked(self, batch: Batch, fixed: bool) -> Self:
        """Runs `check_batch`, unless the kernel is computed in Python and so has no schema."""
        if (model := self.features.model) is None:
            return self
        table, schema = model._reader.read(batch.X, batch.owner), model._core.schema
        data = without_targets(table, schema)
        first = check_batch(self.first_batch, data, schema, batch.jobs, fixed=fixed)
        return replace(self, first_batch=first)

    def including(self, batch: Batch) -> Self:
        more = self.of(batch, self.features, self.size, self.landmarks, self.rows)
        rows = self.rows + more.rows
        thinning = sign_step(rows, self.landmarks) // sign_step(self.rows, self.landmarks)
        return replace(
            self,
            rows=rows,
            moments=self.moments.merged(more.moments, batch.jobs),
            diagonal=self.diagonal + more.diagonal,
            sample=np.concatenate([self.sample[::thinning], more.sample]),
        )
