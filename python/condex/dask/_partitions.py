"""Decides which worker reads which partitions, and lines up y and its like with them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from dask.base import is_dask_collection
from dask.utils import key_split
from distributed import Client, Future

from condex._input.columns import to_array
from condex._input.pieces import names_columns
from condex._typing import Array


class Share(NamedTuple):
    """One worker's part of a table. Dask turns the futures in it into their values."""

    # Which of the table's `partitions` it has.
    places: list[int]
    partitions: int
    tables: list[Any]
    # For each of y and its like: its part for each table, or else one value for all.
    columns: dict[str, list[Any]]
    constants: dict[str, Any]


def require_table(X: Any) -> None:
    if not is_dask_collection(X) or getattr(X, "ndim", 0) != 2:
        raise TypeError("X must be a Dask frame, or a Dask array with two axes")


def whole_rows(X: Any, what: str) -> Any:
    """A Dask frame as it is, and a Dask array with no row split between chunks."""
    if hasattr(X, "chunks") and X.ndim > 1 and max(X.numblocks[1:]) > 1:
        if np.isnan(X.shape[1:]).any():
            raise ValueError(f"{what} has columns of unknown number; call compute_chunk_sizes")
        return X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    return X


def _length(partition: Any, what: str) -> int:
    if not getattr(partition, "shape", ()):
        raise TypeError(f"{what} must be a Dask collection with rows, or be in memory")
    return int(partition.shape[0])


def _start(client: Client, given: dict[str, Any]) -> dict[str, list[Future[Any]]]:
    """Computes collections together, since a step that is done twice may order rows in two ways."""
    lazy = {name: whole_rows(v, name) for name, v in given.items() if is_dask_collection(v)}
    arrays = [name for name in lazy if hasattr(lazy[name], "chunks")]
    if arrays and len(shuffles := set(map(_disk_shuffles, lazy.values())) - {frozenset()}) > 1:
        raise ValueError(
            f"{' and '.join(lazy)} come from {len(shuffles)} shuffles on disk, so their rows may "
            "not match; pass frames and series, or persist the frame before making arrays of it"
        )
    frames = [name for name in lazy if name not in arrays]
    # Frames are optimized as one graph. Arrays are not, so each would repeat the steps they share.
    for names, optimize in (frames, True), (arrays, len(arrays) == 1):
        started = client.persist([lazy[name] for name in names], optimize) if names else []
        lazy.update(zip(names, started, strict=True))
    return {
        name: client.compute(list(np.ravel(lazy[name].to_delayed())))
        if name in lazy
        else client.scatter([v if hasattr(v, "shape") else to_array(v, name)], hash=False)
        for name, v in given.items()
    }


def _disk_shuffles(collection: Any) -> frozenset[str]:
    steps = {key[0] for key in collection.__dask_graph__() if isinstance(key, tuple)}
    return frozenset(step for step in steps if key_split(step) == "diskshuffle")


class _Partitions:
    """The partitions that have rows, in order."""

    def __init__(self, futures: list[Future[Any]], lengths: list[int]) -> None:
        self.futures = [future for future, rows in zip(futures, lengths, strict=True) if rows]
        self.starts = np.cumsum([0, *filter(None, lengths)])

    def cut_like(self, client: Client, other: _Partitions) -> list[Future[Any]]:
        if np.array_equal(self.starts, other.starts):
            return self.futures
        parts = []
        for begin, end in zip(other.starts[:-1], other.starts[1:], strict=True):
            first = int(np.searchsorted(self.starts, begin, "right")) - 1
            last = int(np.searchsorted(self.starts, end))
            rows = slice(begin - self.starts[first], end - self.starts[first])
            parts.append(client.submit(_cut, self.futures[first:last], rows))
        return parts


def _cut(partitions: Sequence[Any], rows: slice) -> Any:
    if not hasattr(partitions[0], "iloc"):
        return np.concatenate([to_array(part, "a partition") for part in partitions])[rows].copy()
    import pandas as pd

    return pd.concat(partitions).iloc[rows].copy()


def _no_rows(partition: Any) -> Any:
    return getattr(partition, "iloc", partition)[:0]


@dataclass
class Spread:
    """A table and what comes with its rows, on the cluster."""

    tables: list[Future[Any]]
    columns: dict[str, list[Future[Any]]]
    constants: dict[str, Any]

    @classmethod
    def of(cls, client: Client, X: Any, what: str, columns: Mapping[str, Any]) -> Spread:
        names = set(map(str, getattr(X, "columns", ())))
        constants = {
            name: values
            for name, values in columns.items()
            if values is None or np.isscalar(values) or names_columns(values, names)
        }
        given = {what: X} | {name: v for name, v in columns.items() if name not in constants}
        started = _start(client, given)
        lengths = client.gather(
            {name: client.map(_length, f, what=name) for name, f in started.items()}
        )
        parts = {name: _Partitions(futures, lengths[name]) for name, futures in started.items()}
        table = parts.pop(what)
        if not table.futures:
            raise ValueError(f"{what} has no rows")
        spread = cls(table.futures, {}, constants)
        for name, column in parts.items():
            if column.starts[-1] != table.starts[-1]:
                raise ValueError(
                    f"{what} has {table.starts[-1]} rows, and {name} has {column.starts[-1]}"
                )
            spread.columns[name] = column.cut_like(client, table)
        return spread

    def shares(self, client: Client, workers: Sequence[str] | None = None) -> dict[str, Share]:
        """Each partition goes to a worker that holds it, or failing that to one of `workers`."""
        holders = client.who_has(self.tables)
        load: Counter[str] = Counter()
        places: dict[str, list[int]] = {worker: [] for worker in workers or ()}
        for place, table in enumerate(self.tables):
            near = [w for w in sorted(holders[table.key]) if workers is None or w in workers]
            if not (near or workers):
                raise RuntimeError("a worker was lost before the fit began; fit again")
            worker = min(near or workers or (), key=load.__getitem__)
            load[worker] += 1
            places.setdefault(worker, []).append(place)
        return {worker: self._share(client, own) for worker, own in places.items()}

    def _share(self, client: Client, places: list[int]) -> Share:
        """A worker with no partition still takes part, with a table of no rows."""

        def pick(parts: list[Future[Any]]) -> list[Future[Any]]:
            return [parts[place] for place in places] or [client.submit(_no_rows, parts[0])]

        columns = {name: pick(parts) for name, parts in self.columns.items()}
        return Share(places or [0], len(self.tables), pick(self.tables), columns, self.constants)


def joined_column(name: str, parts: Sequence[Any], tables: Sequence[Any]) -> Array:
    """Rows are matched by position, and where both sides have an index it must agree."""
    for part, table in zip(parts, tables, strict=True):
        if hasattr(part, "iloc") and hasattr(table, "iloc") and not part.index.equals(table.index):
            raise ValueError(
                f"{name} and its table differ in their index, so their rows may not match; make "
                f"{name} a column of the table and pass its name"
            )
    return np.concatenate([to_array(part, name) for part in parts])
