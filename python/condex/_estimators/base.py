"""What every estimator shares: its fitted `Model`."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from condex import _core
from condex._config import native_jobs
from condex._estimators.migration import advice
from condex._model import Model
from condex._model.calls import check_calls
from condex._typing import ColumnLike, Floats, PathLike, TableLike

if TYPE_CHECKING:
    import onnx


@check_calls
class ModelEstimator(BaseEstimator):
    """An estimator whose fit ends in a `Model`."""

    model_: Model
    n_jobs: int | None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        check_calls(cls)
        super().__init_subclass__(**kwargs)

    def set_params(self, **params: Any) -> Self:
        own = self._get_param_names()
        for name in params:
            if name.partition("__")[0] not in own:
                hint = self._advice(name, own) or f" Valid parameters are: {own}."
                raise ValueError(f"Invalid parameter {name!r} for {type(self).__name__}.{hint}")
        super().set_params(**params)
        return self

    def save(self, path: PathLike) -> None:
        """Write `model_` to a file, which `condex.load` and the C library read."""
        self._fitted_model().save(path)

    def to_onnx(self, path: PathLike | None = None) -> "onnx.ModelProto":
        """`model_` as an ONNX graph, which is also written to `path` if that is given."""
        return self._fitted_model().to_onnx(path)

    def _advice(self, keyword: str, accepted: Collection[str]) -> str:
        return advice(keyword, self, accepted)

    def _fitted_model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet") from None

    def _is_fresh_or_has(self, sums: str) -> bool:
        """For `available_if`: `partial_fit` can only start afresh, or go on from its own `sums`."""
        if self.__sklearn_is_fitted__() and not hasattr(self, sums):
            raise AttributeError(
                "partial_fit cannot go on from fit, which keeps no sums; "
                "use it from the first batch"
            )
        return True

    def _set_model(self, core: _core.Model, has_text_names: bool) -> None:
        self.model_ = Model(core, self.n_jobs)
        self._set_features(core.schema, has_text_names)

    def _set_features(self, schema: _core.Schema, has_text_names: bool) -> None:
        self.n_features_in_ = schema.width
        self.__dict__.pop("feature_names_in_", None)
        if has_text_names:
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def _run(self, X: TableLike, offset: ColumnLike | None, output: _core.Output) -> Floats:
        model = self._fitted_model()
        rows = model._read(X, offset, type(self).__name__)
        return model._run(*rows, output, native_jobs(self.n_jobs))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags
