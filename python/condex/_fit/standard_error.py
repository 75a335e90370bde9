"""The standard error of a kernel model's scores, as a Gaussian process would give it.

The fit is the mode of such a process whose noise, over its prior variance, is the penalty times the
total weight. For other losses than the squared error this is Laplace's approximation.
"""

from typing import NamedTuple

import numpy as np

from condex import _core
from condex._fit.sample import Sample
from condex._typing import Floats

# The rows that are read, so that a fit takes hardly any longer.
_ROWS_PER_LANDMARK, _MIN_ROWS = 2, 500
# A fit with no penalty interpolates, as one with this little does.
_MIN_PENALTY = 1e-14


class Evidence(NamedTuple):
    """What the training rows say, in sums that add up over batches. Weights are the user's."""

    # Landmarks × outputs: the weighted curvature of the loss, over the rows nearest to each.
    curvatures: Floats
    # For each output, the weighted sum of the loss's squared gradient.
    squared_gradients: Floats
    weight: float
    rows: int
    has_intercept: bool

    @classmethod
    def of(
        cls, model: _core.Model, landmarks: int, has_intercept: bool, sample: Sample, jobs: int
    ) -> Evidence:
        count = min(len(sample), max(_ROWS_PER_LANDMARK * landmarks, _MIN_ROWS))
        some = sample
        if count < len(sample):
            numbers = np.random.default_rng(0).choice(len(sample), count, replace=False)
            chosen = np.zeros(len(sample), bool)
            chosen[numbers] = True
            some = sample.select(sample.rows[sample.own(chosen)])
        scores = some.whole(_core.scores_on(model, some.data, jobs))
        targets = some.whole(some.targets[some.rows]).reshape(scores.shape)
        loss = some.loss.at_residuals(targets - scores) if some.loss.robust else some.loss
        gradients, curvatures = (v.reshape(scores.shape) for v in loss.derivatives(targets, scores))
        weight = len(sample) * sample.weight_unit
        weights = some.whole(some.own_weights())[:, None]
        weights = weights * (weight / weights.sum())
        sums = np.zeros((landmarks, loss.outputs))
        np.add.at(
            sums, some.whole(_core.nearest_landmarks(model, some.data, jobs)), weights * curvatures
        )
        return cls(sums, (weights * gradients**2).sum(axis=0), weight, len(sample), has_intercept)

    def including(self, other: Evidence) -> Evidence:
        return Evidence(
            self.curvatures + other.curvatures,
            self.squared_gradients + other.squared_gradients,
            self.weight + other.weight,
            self.rows + other.rows,
            other.has_intercept,
        )


class StandardErrors:
    """The factored process, which takes the square of the landmarks in memory."""

    def __init__(self, model: _core.Model, evidence: Evidence, penalty: float, jobs: int) -> None:
        penalty = max(penalty, _MIN_PENALTY)
        # The prior variance that makes the targets most likely.
        noise = evidence.squared_gradients / evidence.curvatures.sum(axis=0)
        self._priors = (noise / penalty + _core.squared_norms(model, jobs)) / evidence.rows
        # Outputs that have the same curvatures share a factorization.
        precisions, self._kinds = np.unique(
            evidence.curvatures.T / (evidence.weight * penalty), axis=0, return_inverse=True
        )
        self._posteriors = [
            _core.Posterior(model, own, evidence.has_intercept, jobs) for own in precisions
        ]
        self._schema = model.schema
        self._is_exposed = model.schema.exposure is not None and model.head.link != _core.Link.log

    def __call__(self, table: _core.Table, jobs: int) -> Floats:
        """Of the scores, times any exposure under the identity link; rows × outputs."""
        variances = np.array([posterior.variances(table, jobs) for posterior in self._posteriors])
        errors: Floats = np.sqrt(variances[self._kinds].T * self._priors)
        if self._is_exposed:
            errors *= _core.exposures(table, self._schema)[:, None]
        return errors
