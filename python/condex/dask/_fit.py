"""Starts a fit's members on a cluster, and watches them."""

import copy
import time
import uuid
import warnings
from collections.abc import Collection, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from distributed import Client, Future, get_client

from condex._estimators.blend import Classifier, Regressor
from condex._estimators.boosting import BoostingClassifier, BoostingRegressor
from condex._estimators.distribution import ConditionalDistribution
from condex._estimators.kernel import KernelClassifier, KernelRegressor
from condex._estimators.kernel_pca import KernelPCA
from condex._estimators.nystroem import Nystroem
from condex._estimators.transformer_kernels import is_built_in
from condex._input import checks
from condex.dask._hub import Hub
from condex.dask._member import run_member
from condex.dask._partitions import Spread, require_table

_TRANSFORMERS = (KernelPCA, Nystroem)
_ESTIMATORS = (
    Regressor,
    Classifier,
    KernelRegressor,
    KernelClassifier,
    BoostingRegressor,
    BoostingClassifier,
    ConditionalDistribution,
    *_TRANSFORMERS,
)
_COLUMNS = ("sample_weight", "offset", "groups", "event")
_VALIDATION_COLUMNS = ("y_val", "sample_weight_val", "offset_val", "event_val")
# Dask itself waits five minutes for a worker that has frozen.
_LONGEST_SILENCE_SECONDS = 40


def fit[T](
    estimator: T, X: Any, y: Any = None, *, client: Client | None = None, **fit_params: Any
) -> T:
    """Fit an estimator on the workers that hold X's partitions, and return it.

    The result is the one that `estimator.fit` gives on all the rows, up to rounding, which
    learning a kernel's metric can amplify to a fraction of what another seed would change.
    If the fit fails or a worker is lost, the estimator is left as it was and the cluster is usable.

    Parameters
    ----------
    estimator
        A kernel estimator, a booster, `Regressor`, `Classifier`, `ConditionalDistribution`,
        `Nystroem` or `KernelPCA`.
    X : Dask array or frame of shape (rows, features)
    y : Dask collection, array, or the name or names of columns of X
        It may be partitioned in another way than X. Rows are matched by position, so a name is
        safest: `dask.dataframe.from_pandas` sorts a frame by its index.
    client : distributed.Client, optional
        By default the current one.
    **fit_params
        Those of `estimator.fit`. The ones with a value for each row are given like `y`, and
        `X_val` may be in memory.
    """
    _check(estimator, X, fit_params)
    client = client or get_client()
    if isinstance(estimator, _TRANSFORMERS):
        columns = {}
    else:
        columns = {"y": y} | {name: fit_params[name] for name in _COLUMNS if name in fit_params}
    training = Spread.of(client, X, "X", columns).shares(client)
    workers = list(training)
    validation: dict[str, Any] = dict.fromkeys(workers)
    if (X_val := fit_params.get("X_val")) is not None:
        columns = {name: fit_params[name] for name in _VALIDATION_COLUMNS if name in fit_params}
        validation = Spread.of(client, X_val, "X_val", columns).shares(client, workers)

    sent: Any = copy.copy(estimator)
    sent.random_state = checks.seed(sent.random_state)
    name, hub, members = uuid.uuid4().hex, None, []
    try:
        if len(workers) > 1:
            key = f"condex-hub-{name}"
            made = client.submit(Hub, len(workers), actor=True, workers=workers[:1], key=key)
            [hub] = _results(client, [made], workers)
        for rank, worker in enumerate(workers):
            task = (sent, hub, rank, training[worker], validation[worker])
            key = f"condex-fit-{name}-{rank}"
            members.append(client.submit(run_member, *task, workers=[worker], key=key))
        fitted, caught = _results(client, members, workers)[0]
        trips, size = (0, 0) if hub is None else hub.traffic().result()
    except BaseException:
        if hub is not None:
            with suppress(OSError, RuntimeError):  # Its worker may be the one that was lost.
                hub.abandon().result(timeout=2)
        client.cancel(members)
        raise
    client.log_event("condex", {"workers": len(workers), "round_trips": trips, "bytes_sent": size})
    for warning in caught:
        warnings.warn(warning, stacklevel=2)
    original: Any = estimator
    fitted.set_params(**original.get_params(deep=False))
    vars(original).clear()
    vars(original).update(vars(fitted))
    return estimator


def _check(estimator: Any, X: Any, fit_params: dict[str, Any]) -> None:
    if not isinstance(estimator, _ESTIMATORS):
        names = ", ".join(kind.__name__ for kind in _ESTIMATORS)
        raise TypeError(f"condex.dask.fit takes one of {names}; not {type(estimator).__name__}")
    if hasattr(estimator, "_skl_callbacks"):
        raise ValueError("callbacks cannot follow a fit on Dask; clear them with set_callbacks()")
    require_table(X)
    known: tuple[str, ...] = (*_COLUMNS, "X_val", *_VALIDATION_COLUMNS)
    if not isinstance(estimator, ConditionalDistribution):
        known = tuple(name for name in known if not name.startswith("event"))
    if isinstance(estimator, _TRANSFORMERS):
        known = ()
        if not is_built_in(estimator.kernel):
            raise ValueError(f"kernel={estimator.kernel!r} is not built in, which Dask needs")
    if unknown := [name for name in fit_params if name not in known]:
        raise TypeError(f"fit got an unexpected keyword argument {unknown[0]!r}")
    given = [name for name in _VALIDATION_COLUMNS if fit_params.get(name) is not None]
    if given and fit_params.get("X_val") is None:
        raise ValueError(f"{given[0]} needs X_val")


def _results(client: Client, futures: Sequence[Future[Any]], workers: Collection[str]) -> list[Any]:
    """Raises the first error of any, and does not wait for a worker that is gone."""
    heartbeats: dict[str, tuple[float, float]] = {}
    while pending := [future for future in futures if future.status != "finished"]:
        try:
            # One that has failed, if any has, or else one to wait for.
            future = max(pending, key=lambda future: future.status != "pending")
            future.exception(timeout=1)
            if future.status != "finished":
                future.result(timeout=1)
        except CancelledError as error:
            raise RuntimeError("a worker or its data was lost during the fit; fit again") from error
        except TimeoutError:
            present, now = client.scheduler_info(n_workers=-1)["workers"], time.monotonic()
            for worker in workers:
                seen = present.get(worker, {}).get("last_seen")
                if worker not in heartbeats or heartbeats[worker][0] != seen:
                    heartbeats[worker] = seen, now
                if seen is None or now - heartbeats[worker][1] > _LONGEST_SILENCE_SECONDS:
                    message = f"the worker {worker} was lost during the fit; fit again"
                    raise RuntimeError(message) from None
    # An actor binds itself to the current client as it arrives.
    with client.as_current():
        return list(client.gather(list(futures)))
