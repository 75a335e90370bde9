"""Nyström features."""

from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from condex._config import native_jobs
from condex._estimators.signatures import store_parameters
from condex._estimators.transformer import KernelTransformer, with_shared_doc
from condex._typing import TableLike


@with_shared_doc
class Nystroem(KernelTransformer):
    """Features whose inner products approximate a kernel: φ(x) = L⁻¹ k(x), where K_mm = L Lᵀ.

    It takes the place of scikit-learn's `Nystroem`, whose features differ by a rotation.

    Parameters
    ----------
    n_components : int
        The number of landmarks and of features, at most the number of rows. The features past
        `rank_` are zero.
    {shared}

    Examples
    --------
    >>> features = Nystroem(gamma=1.0).fit_transform([[0.0], [1.0]])
    >>> (features @ features.T).round(3).tolist()
    [[1.0, 0.368], [0.368, 1.0]]
    """

    n_components: int

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        n_components: int = 100,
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
        """Choose the landmarks and factor their kernel matrix. `y` is ignored."""
        with self._steps(1):
            space = self._space(X)
            features = self._feature_map(space, "n_components")
        chosen = isinstance(self.landmarks, str)
        outputs = min(int(self.n_components), space.rows) if chosen else features.landmarks.shape[0]
        self._set_fitted(space, features, features.mapping(outputs), outputs)
        return self

    def as_operator(self, X: TableLike) -> Any:
        """The approximate kernel matrix of X's rows, as a SciPy `LinearOperator`.

        A product takes O(rows · landmarks) time. With a built-in kernel it reads X again and holds
        no features, so X must not change meanwhile.
        """
        check_is_fitted(self)
        return self._mapping.kernel_operator(X, native_jobs(self.n_jobs), type(self).__name__)
