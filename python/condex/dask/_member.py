"""What each worker does in a fit: the ordinary fit, on its own partitions and in a team."""

import copy
import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distributed import get_worker, secede

from condex import _core
from condex._config import __version__, native_jobs
from condex._fit.callbacks import watcher
from condex._input.pieces import stack
from condex._input.source import InPieces
from condex._input.tables import open_table
from condex._model import Model
from condex._team import ALONE, Team
from condex.dask._hub import HubTeam
from condex.dask._partitions import Share, joined_column


def _own_rows(share: Share, team: Team) -> InPieces:
    def join(tables: list[_core.Table]) -> _core.Table:
        if not team.has_others:
            return _core.joined_table(tables)
        return _core.shared_table(tables, _core.Team(team), share.places, share.partitions)

    return InPieces(stack([open_table(table) for table in share.tables], team, join))


def _columns(share: Share) -> dict[str, Any]:
    joined = {name: joined_column(name, p, share.tables) for name, p in share.columns.items()}
    return share.constants | joined


@contextmanager
def _default_threads(count: int) -> Iterator[None]:
    """This also reaches the estimators inside another, and needs no OpenMP."""
    _core.limit_threads(count)
    try:
        yield
    finally:
        _core.limit_threads(0)


def _require_alike(team: Team) -> None:
    """Members repeat the steps that read no rows, and must get the same bits."""
    versions, instruction_sets = zip(
        *team.share((__version__, _core.instruction_set())), strict=True
    )
    if len(set(versions)) > 1:
        raise RuntimeError(f"the workers run different versions of condex: {sorted(set(versions))}")
    if len(set(instruction_sets)) > 1:
        raise RuntimeError(
            f"the workers use different instruction sets, {sorted(set(instruction_sets))}; start "
            "them all with CONDEX_ISA set to one that all have"
        )


def run_member(
    estimator: Any, hub: Any, rank: int, training: Share, validation: Share | None
) -> tuple[Any, list[Warning]] | None:
    """The first member returns the fitted estimator and its warnings. `hub` is None if alone."""
    worker = get_worker()
    threads, task = worker.state.nthreads, worker.state.tasks[worker.get_current_task()]
    team = ALONE if hub is None else HubTeam(hub, rank)
    if team.has_others:
        # Otherwise two fits could each hold one worker's only thread, and wait for the other's.
        secede()
    _require_alike(team)
    estimator = copy.deepcopy(estimator)
    estimator.verbose = estimator.verbose and rank == 0
    if native_jobs(n_jobs := estimator.n_jobs) > threads:
        estimator.n_jobs = threads
    X, arguments = _own_rows(training, team), _columns(training)
    if validation is not None:
        arguments |= {"X_val": _own_rows(validation, team), **_columns(validation)}

    def stop_if_cancelled(*_: object) -> None:
        # Dask only marks a running task as cancelled, and leaves it its thread.
        if task.state == "cancelled":
            raise RuntimeError("the fit was abandoned")

    def fit() -> None:
        with _default_threads(threads), watcher.set(stop_if_cancelled):
            estimator.fit(X, **arguments)
        if len(set(team.share(hashlib.sha256(estimator.model_.to_bytes()).digest()))) > 1:
            raise RuntimeError("the workers' models differ; give them all the same build of condex")

    if rank > 0:
        fit()
        return None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        fit()
    estimator.model_ = Model(estimator.model_._core, n_jobs)
    # Members that are threads of this process have warned here too.
    distinct = {str(w.message): w.message for w in caught if isinstance(w.message, UserWarning)}
    return estimator, list(distinct.values())
