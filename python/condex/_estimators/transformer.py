"""What the Nyström transformers share as scikit-learn estimators."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from condex._config import native_jobs
from condex._estimators import signatures
from condex._estimators.base import ModelEstimator
from condex._estimators.transformer_kernels import KernelParameters, is_built_in
from condex._fit.callbacks import joined
from condex._input import checks
from condex._input.tables import in_batches_if_on_disk
from condex._model import Model
from condex._nystroem.foreign import WIDEST_DENSIFIED
from condex._nystroem.space import FeatureMap, Mapping, Space
from condex._typing import Array, TableLike

_SHARED_DOC = """kernel : str or callable
        "rbf", "laplacian", "linear", "polynomial" ("poly"), "cosine" or "chi2", as scikit-learn
        defines them; "matern12", "matern32" or "matern52"; a function of two rows; or
        "precomputed", for which X holds the kernel's values against all the training rows.
    gamma : float, optional
        As in scikit-learn, where the default is 1 / features.
    length_scale : float, array of shape (features,) or "median", optional
        In place of `gamma`, for kernels of distance. "median" is the median distance between rows.
    degree, coef0 : int and float
        The polynomial kernel is (gamma · x·z + coef0) ** degree.
    kernel_params : dict, optional
        Keyword arguments for a callable kernel.
    landmarks : str or table
        "kmeans", "kmeans++", "uniform", "kernel_kmeans++", "leverage" or "rpcholesky"; or the
        landmarks themselves, such as an earlier fit's `landmarks_`, which then set their number.
    {running}

    Attributes
    ----------
    model_ : Model
        Absent where the kernel is computed in Python.
    landmarks_ : array of shape (landmarks, encoded features)
        In X's units, with categories one-hot. For a precomputed kernel, the landmarks' positions.
    landmark_indices_ : array of shape (landmarks,) or None
        The landmarks' positions in X, if they were chosen among its rows.
    rank_ : int
        The numerical rank of the landmarks' kernel matrix."""


with_shared_doc = signatures.with_shared_doc(_SHARED_DOC)


class KernelTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ModelEstimator):
    kernel: Any
    landmarks: Any
    random_state: Any
    verbose: bool

    def transform(self, X: TableLike) -> Array:
        """Each row's features; shape (rows, components). They are float32 if X is."""
        check_is_fitted(self)
        return self._mapping.transform(X, native_jobs(self.n_jobs), type(self).__name__)

    def fit_transform(self, X: TableLike, y: Any = None) -> Array:
        """The same as `fit(X, y).transform(X)`, but it reads a dataset only once."""
        X = in_batches_if_on_disk(X)
        features: Array = self.fit(X, y).transform(X)
        return features

    def _parameter(self, name: str, view: int) -> Any:
        return getattr(self, name)

    def _space(self, X: TableLike, view: int = 0) -> Space:
        parameters = (self._parameter(name, view) for name in KernelParameters._fields)
        return KernelParameters(*parameters).space(
            in_batches_if_on_disk(X), native_jobs(self.n_jobs)
        )

    def _feature_map(self, space: Space, size: str, view: int = 0) -> FeatureMap:
        """`size` names the parameter that gives the number of landmarks."""
        count = checks.integer(size, self._parameter(size, view), 1)
        seed = checks.seed(self.random_state)
        return space.feature_map(self._parameter("landmarks", view), count, seed, size)

    def _component_count(self, n_components: Any, features: FeatureMap) -> int:
        chosen = isinstance(self._parameter("landmarks", 0), str)
        limit = self._parameter("n_landmarks", 0) if chosen else features.landmarks.shape[0]
        return checks.integer("n_components, which the landmarks limit,", n_components, 1, limit)

    @contextmanager
    def _steps(self, total: int) -> Iterator[Callable[[int], None]]:
        """A callback that takes the number of a fit's steps that are done."""
        with joined(self.verbose) as report:

            def done(steps: int) -> None:
                if report is not None:
                    report(type(self).__name__, steps, total, None)

            done(0)
            yield done
            done(total)

    def _set_fitted(
        self, space: Space, features: FeatureMap, mapping: Mapping, outputs: int
    ) -> None:
        self.__dict__.pop("model_", None)
        self._set_features(space.schema, space.has_text_names)
        self.landmarks_ = features.landmarks
        self.landmark_indices_ = features.indices
        self.rank_ = features.rank
        self._set_mapping(mapping, outputs)

    def _set_mapping(self, mapping: Mapping, outputs: int) -> None:
        if mapping.model is not None:
            self.model_ = mapping.model
        self._mapping = mapping
        self._n_features_out = outputs

    def _fitted_model(self) -> Model:
        if self.__sklearn_is_fitted__() and self._mapping.model is None:
            raise ValueError(
                "a model file cannot hold a callable, precomputed, cosine or chi2 kernel, nor the "
                f"landmarks of sparse X with over {WIDEST_DENSIFIED} columns; pickle the estimator"
            )
        return super()._fitted_model()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_mapping")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        kernel = self._parameter("kernel", 0)
        tags.input_tags.allow_nan = is_built_in(kernel)
        tags.input_tags.pairwise = isinstance(kernel, str) and kernel == "precomputed"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
