"""Kernel canonical correlation analysis on landmarks."""

from typing import Any, Self

from sklearn.utils import Tags

from condex import _core
from condex._config import native_jobs
from condex._estimators.signatures import store_parameters
from condex._estimators.transformer import KernelTransformer, with_shared_doc
from condex._input import checks
from condex._input.columns import to_array
from condex._input.source import InPieces
from condex._input.tables import in_batches_if_on_disk
from condex._nystroem.space import Components, stable_signs
from condex._typing import TableLike


def _as_table(y: Any) -> TableLike:
    if hasattr(y, "to_frame"):
        return y.to_frame()
    if len(getattr(y, "shape", ())) == 2 or isinstance(in_batches_if_on_disk(y), InPieces):
        return y
    array = to_array(y, "y")
    return array[:, None] if array.ndim == 1 else array


@with_shared_doc
class KernelCCA(KernelTransformer):
    """Pairs of functions f(x) and g(y) of two views of the same rows that correlate most.

    Each pair maximizes cov(f, g) subject to var(f) + penalty · ‖f‖² = 1 and the same for g, given
    the pairs before it. The functions are then scaled to unit variance.

    `n_landmarks`, `landmarks` and each parameter of the kernel take one value for both views, or a
    tuple of X's and y's. Length scales for each feature must therefore be a list or an array.

    Parameters
    ----------
    n_components : int
        Those past the smaller view's rank are zero.
    n_landmarks : int
    penalty : float
        Without enough of it, flexible kernels find perfect correlations in noise.
    {shared}
    y_model_, y_landmarks_, y_landmark_indices_, y_rank_
        The same for the second view. `y_model_` is None where its kernel is computed in Python.
    correlations_ : array of shape (components,)
        Each pair's correlation on the training rows.
    regularized_correlations_ : array of shape (components,)
        The objective's values, largest first.

    Examples
    --------
    >>> X = [[i / 10] for i in range(-20, 21)]
    >>> cca = KernelCCA(1).fit(X, [x**2 for (x,) in X])
    >>> cca.correlations_.round(2).tolist()
    [1.0]
    """

    n_components: int
    penalty: float

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_landmarks: int | tuple[int, int] = 500,
        penalty: float = 1e-3,
        kernel: Any = "rbf",
        gamma: Any = None,
        length_scale: Any = None,
        degree: Any = 3,
        coef0: Any = 1.0,
        kernel_params: Any = None,
        landmarks: Any = "kmeans",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: TableLike, y: TableLike) -> Self:
        """Find the pairs. `y` is the second view: a table, or one column."""
        if y is None:
            raise ValueError("KernelCCA requires y to be passed, but the target y is None")
        penalty = checks.real("penalty", self.penalty, 0, 1e100, bounds="()")
        jobs = native_jobs(self.n_jobs)
        with self._steps(2) as done:
            space, y_space = self._space(X), self._space(_as_table(y), view=1)
            if space.rows != y_space.rows:
                raise ValueError(f"X has {space.rows} rows, and y has {y_space.rows}")
            features = self._feature_map(space, "n_landmarks")
            count = self._component_count(self.n_components, features)
            y_features = self._feature_map(y_space, "n_landmarks", view=1)
            done(1)
            x_side, y_side, correlations = _core.canonical_components(
                features.features, y_features.features, count, penalty, jobs
            )
            found, y_found = Components(*x_side), Components(*y_side)
            signs = stable_signs(features.sample_scores(found, space.rows, jobs))
            mapping = features.centred(found, jobs, signs)
            y_mapping = y_features.centred(y_found, jobs, signs)
        self._set_fitted(space, features, mapping, count)
        self._y_mapping, self.y_model_ = y_mapping, y_mapping.model
        self.y_landmarks_, self.y_landmark_indices_ = y_features.landmarks, y_features.indices
        self.y_rank_ = y_features.rank
        self.correlations_, self.regularized_correlations_ = correlations, found.values
        return self

    def transform(self, X: TableLike, y: TableLike | None = None) -> Any:
        """X's components, of shape (rows, components); with `y`, a tuple of X's and y's."""
        scores = super().transform(X)
        if y is None:
            return scores
        return scores, self._y_mapping.transform(_as_table(y), native_jobs(self.n_jobs), "y's view")

    def _parameter(self, name: str, view: int) -> Any:
        value = getattr(self, name)
        return value[view] if isinstance(value, tuple) and len(value) == 2 else value

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
