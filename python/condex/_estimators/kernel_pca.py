"""Kernel principal component analysis on landmarks."""

from typing import Any, Self

from condex import _core
from condex._config import native_jobs
from condex._estimators.signatures import store_parameters
from condex._estimators.transformer import KernelTransformer, with_shared_doc
from condex._nystroem.space import Components, stable_signs
from condex._transform import output_dtype
from condex._typing import Array, Floats, TableLike


@with_shared_doc
class KernelPCA(KernelTransformer):
    """The principal components of Nyström features, centred by their training mean.

    Memory is quadratic in the number of landmarks, whatever the number of rows. With every row a
    landmark, it equals scikit-learn's exact `KernelPCA`.

    Parameters
    ----------
    n_components : int or None
        None keeps all that have any variance. Those past the features' rank are zero.
    n_landmarks : int
    {shared}
    eigenvalues_ : array of shape (components,)
        Those of the centred approximate kernel matrix, as in scikit-learn's `KernelPCA`.
    explained_variance_ : array of shape (components,)
        Each component's sample variance on the training rows.
    explained_variance_ratio_ : array of shape (components,)
        As a share of all the variance in the kernel's feature space, within the landmarks' span
        or not.

    Examples
    --------
    >>> pca = KernelPCA(1, kernel="linear")
    >>> pca.fit_transform([[0.0], [1.0], [5.0]]).round(6).ravel().tolist()
    [-2.0, -1.0, 3.0]
    """

    n_components: int | None

    def __init__(
        self,
        n_components: int | None = 2,
        *,
        n_landmarks: int = 1000,
        kernel: Any = "rbf",
        gamma: float | None = None,
        length_scale: Any = None,
        degree: int | None = 3,
        coef0: float | None = 1.0,
        kernel_params: dict[str, Any] | None = None,
        landmarks: Any = "kmeans",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Choose the landmarks and find the components. `y` is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: TableLike, y: Any = None) -> Array:
        """The same as `fit(X).transform(X)`, with one pass fewer on a short table."""
        scores = self._fit(X)
        return self.transform(X) if scores is None else scores.astype(output_dtype(X))

    def _fit(self, X: TableLike) -> Floats | None:
        """Returns the rows' components, if choosing the signs took them all."""
        jobs = native_jobs(self.n_jobs)
        with self._steps(2) as done:
            space = self._space(X)
            features = self._feature_map(space, "n_landmarks")
            done(1)
            count = max(features.rank, 1)
            if self.n_components is not None:
                count = self._component_count(self.n_components, features)
            found = Components(*_core.principal_components(features.features, count, jobs))
            if self.n_components is None:
                found = found.nonzero()
            scores = features.sample_scores(found, space.rows)
            signs = stable_signs(scores)
            mapping = features.centred(found, signs)
            total = space.kernel.mean_diagonal(jobs) - (found.mean**2).sum()
        variances = found.values
        self._set_fitted(space, features, mapping, len(variances))
        self.eigenvalues_ = variances * space.rows
        self.explained_variance_ = self.eigenvalues_ / max(space.rows - 1, 1)
        self.explained_variance_ratio_ = variances / (max(total, variances.sum()) or 1.0)
        return scores * signs if len(scores) == space.rows else None
