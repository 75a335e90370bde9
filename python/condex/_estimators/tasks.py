"""Reports a fit's iterations to scikit-learn's callbacks, as tasks."""

from collections.abc import Callable
from typing import Any

from sklearn.callback import CallbackContext

from condex import _core
from condex._fit.callbacks import Snapshot

_TASK_OF_STAGE = {"boosting": "round", "Newton steps": "Newton step", "candidates": "candidate"}


class Tasks:
    """The task of one call of `fit`, and in it one for each iteration of the estimator's stage."""

    def __init__(
        self,
        estimator: Any,
        given: tuple[Any, ...],
        fitted: Callable[[_core.Model], Any],
    ) -> None:
        """`given` is X, y and the weights. `fitted` makes a copy of the estimator with a model."""
        X, y, weight = given[:3]
        self._arguments = {"estimator": estimator, "X": X, "y": y}
        self._metadata = estimator._get_manual_callback_params(weight)
        self._stage, self._fitted = estimator._stage, fitted
        self._root = self._begin(estimator._init_callback_context(max_subtasks=None))
        self._running: CallbackContext | None = None

    def __call__(self, stage: str, done: int, total: int, snapshot: Snapshot | None) -> bool:
        if stage != self._stage:
            return False
        running, self._running = self._running, None
        stops = running and self._end(
            running, snapshot and (lambda: vars(self._fitted(snapshot())))
        )
        if stops:
            return True
        if done < total:
            self._running = self._begin(self._root.subcontext(_TASK_OF_STAGE[stage]))
        return False

    def finish(self) -> None:
        self._end(self._root, {})

    def _begin(self, task: CallbackContext) -> CallbackContext:
        metadata = self._metadata["on_fit_task_begin"]
        return task.call_on_fit_task_begin(**self._arguments, metadata=metadata)

    def _end(self, task: CallbackContext, attributes: object) -> object:
        metadata = self._metadata["on_fit_task_end"]
        return task.call_on_fit_task_end(
            **self._arguments, metadata=metadata, reconstruction_attributes=attributes
        )
