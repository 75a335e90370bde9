"""What kernel PCA keeps of the batches that it has seen."""

from dataclasses import dataclass

import numpy as np

from condex import _core
from condex._nystroem.space import Mapping, sign_step
from condex._typing import Floats, TableLike


@dataclass(frozen=True)
class RunningFeatures:
    """The moments of a fixed feature map, in memory that does not grow with the rows."""

    features: Mapping
    size: int
    landmarks: int
    rows: int = 0
    moments: _core.FeatureMoments | None = None
    # The sum of k(x, x), and the features of the rows that choose the signs.
    diagonal: float = 0.0
    sample: Floats | None = None

    def including(self, X: TableLike, diagonal: float, jobs: int, owner: str) -> "RunningFeatures":
        """`diagonal` is the mean of k(x, x) over X."""
        count, features_at = self.features.reader(X, jobs, owner)
        blocks = _core.FeatureRows(lambda *ends: features_at(np.arange(*ends)), count, self.size)
        moments = _core.FeatureMoments(blocks, jobs)
        rows = self.rows + count
        step = sign_step(rows, self.landmarks)
        sample = features_at(np.arange(-self.rows % step, count, step))
        if self.moments is not None and self.sample is not None:
            moments = self.moments.merged(moments, jobs)
            kept = self.sample[:: step // sign_step(self.rows, self.landmarks)]
            sample = np.concatenate([kept, sample])
        diagonal = self.diagonal + count * diagonal
        return RunningFeatures(
            self.features, self.size, self.landmarks, rows, moments, diagonal, sample
        )
