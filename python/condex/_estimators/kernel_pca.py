"""Kernel principal component analysis on landmarks."""

from typing import Any, Self

from sklearn.utils.metaestimators import available_if

from condex import _core
from condex._config import native_jobs
from condex._estimators.signatures import store_parameters
from condex._estimators.transformer import KernelTransformer, with_shared_doc
from condex._input.containers import output_dtype
from condex._input.tables import in_batches_if_on_disk
from condex._nystroem.running import Batch, RunningFeatures
from condex._nystroem.space import Components, FeatureMap, stable_signs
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
        X = in_batches_if_on_disk(X)
        scores = self._fit(X)
        return self.transform(X) if scores is None else scores.astype(output_dtype(X))

    @available_if(lambda self: self._is_fresh_or_has("_running"))
    def partial_fit(self, X: TableLike, y: Any = None) -> Self:
        """Add a batch of rows. The components are then those of all the batches so far.

        The first batch settles the categories, and the landmarks and length scale unless they are
        given. A later batch is refused if it has a new label, or varies in a column that was
        constant. What is kept does not grow with the rows. `y` is ignored.
        """
        if isinstance(self.kernel, str) and self.kernel == "precomputed":
            raise ValueError("partial_fit cannot take a precomputed kernel")
        jobs, X = native_jobs(self.n_jobs), in_batches_if_on_disk(X)
        batch, features = Batch(X, jobs, type(self).__name__), None
        if (running := self.__dict__.get("_running")) is None:
            space = self._space(X)
            features = self._feature_map(space, "n_landmarks")
            size, count = features.features.size, self._count(features)
            running = RunningFeatures.of(
                batch, features.mapping(size), size, features.landmarks.shape[0]
            )
        else:
            count = running.size if self.n_components is None else self._n_features_out
            running = running.including(batch)
        running = running.checked(batch, fixed=not isinstance(self.landmarks, str))
        found = self._kept(running.moments.principal_components(count, jobs))
        signs = stable_signs((running.sample - found.mean) @ found.directions.T)
        mapping = found.of(running.features, jobs, signs)
        if features is not None:
            self._set_fitted(space, features, mapping, len(found.values))
        self._set_mapping(mapping, len(found.values))
        self._set_variances(found, running.rows, running.diagonal / running.rows)
        self._running = running
        return self

    def _fit(self, X: TableLike) -> Floats | None:
        """Returns the rows' components, if choosing the signs took them all."""
        jobs = native_jobs(self.n_jobs)
        with self._steps(2) as done:
            space = self._space(X)
            features = self._feature_map(space, "n_landmarks")
            done(1)
            found = self._kept(
                _core.principal_components(features.features, self._count(features), jobs)
            )
            scores = features.sample_scores(found, space.rows, jobs)
            signs = stable_signs(scores)
            mapping = features.centred(found, jobs, signs)
            diagonal = space.kernel.mean_diagonal(jobs)
        self._set_fitted(space, features, mapping, len(found.values))
        self._set_variances(found, space.rows, diagonal)
        self.__dict__.pop("_running", None)
        return scores * signs if len(scores) == space.rows else None

    def _count(self, features: FeatureMap) -> int:
        if self.n_components is None:
            return max(features.rank, 1)
        return self._component_count(self.n_components, features)

    def _kept(self, found: tuple[Floats, Floats, Floats]) -> Components:
        return Components(*found).nonzero() if self.n_components is None else Components(*found)

    def _set_variances(self, found: Components, rows: int, mean_diagonal: float) -> None:
        total = max(mean_diagonal - (found.mean**2).sum(), found.values.sum())
        self.eigenvalues_ = found.values * rows
        self.explained_variance_ = self.eigenvalues_ / max(rows - 1, 1)
        self.explained_variance_ratio_ = found.values / (total or 1.0)
