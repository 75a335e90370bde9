"""Tables that are too large for memory, and come in batches."""

import mmap
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import IO, Any

import numpy as np

from condex._input.columns import Column, Text, to_array
from condex._input.containers import open_in_memory
from condex._input.pieces import select, stack
from condex._input.source import InPieces, Source, column_positions
from condex._typing import PathLike, TableLike


class Batches(InPieces):
    """A table that comes in batches, to pass as X where it does not fit in memory.

    A fit goes over its rows many times, and decoding a file each time would take longer than the
    fit. So the first use reads the batches once, one at a time, into a scratch file that is mapped
    into memory. It takes 4 or 8 bytes a value, has no name, and lasts as long as this object.

    In `fit`, `score`, `predict` and `diagnose`, `y`, `sample_weight`, `offset` and `groups` may
    name columns of the batches, which are then not features.

    Parameters
    ----------
    batches : pyarrow dataset, or iterable
        Of arrays or frames, or of pairs (X, y), in which case `fit` needs no `y`.
    columns : list of str, optional
        The only columns to read. By default all, except a pandas index that a dataset stores.
    directory : path, optional
        Where to put the scratch file. The default is the system's temporary folder. On Linux it is
        TMPDIR or else /var/tmp, since /tmp is often held in memory.

    Examples
    --------
    >>> from condex import BoostingRegressor
    >>> pairs = (([[x]] * 50, [x] * 50) for x in range(3))
    >>> BoostingRegressor().fit(Batches(pairs)).predict([[2]]).round(1)
    array([2.])
    """

    def __init__(
        self,
        batches: Iterable[Any],
        *,
        columns: Sequence[str] | None = None,
        directory: PathLike | None = None,
    ) -> None:
        if isinstance(columns, str):
            raise TypeError(f"columns must be a list of names, such as [{columns!r}]")
        self._batches, self._directory = batches, directory
        self._columns = None if columns is None else list(columns)
        self._started = False

    def __getstate__(self) -> dict[str, Any]:
        """A copy reads the batches again, into a scratch file of its own."""
        return {name: value for name, value in vars(self).items() if name != "_source"}

    def _read(self) -> Iterator[Any]:
        if is_arrow_dataset(self._batches):
            return _scan(self._batches, self._columns)
        is_one_thing = isinstance(self._batches, str | bytes) or hasattr(self._batches, "shape")
        if is_one_thing or not isinstance(self._batches, Iterable):
            raise TypeError(
                "Batches takes an iterable of tables, or a dataset such as "
                f"pyarrow.dataset.dataset(path), not a {type(self._batches).__name__}"
            )
        if self._started and isinstance(self._batches, Iterator):
            raise ValueError("an earlier use has read from this iterator, which cannot start again")
        self._started = True
        return iter(self._batches)

    @cached_property
    def _source(self) -> Source:  # type: ignore[override]
        on_disk = "/var/tmp" if sys.platform == "linux" else None
        directory = self._directory or os.environ.get("TMPDIR") or on_disk
        stored, targets = [], []
        with tempfile.TemporaryFile(dir=directory) as file:
            for batch in self._read():
                X, y = batch if isinstance(batch, tuple) and len(batch) == 2 else (batch, None)
                source = _open_batch(X, self._columns)
                y = None if y is None else np.array(to_array(y, "y"), ndmin=1)
                if y is not None and len(y) != source.rows:
                    raise ValueError(f"a batch's X has {source.rows} rows, and its y {len(y)}")
                if source.rows > 0:
                    stored.append(_store(source, file))
                    targets += [] if y is None else [y]
            if not stored or file.tell() == 0:
                raise ValueError("the batches have no rows or no columns")
            if len(targets) not in (0, len(stored)):
                raise ValueError("only some of the batches are pairs (X, y)")
            if len({y.shape[1:] for y in targets}) > 1:
                raise ValueError("the batches' y differ in their number of outputs")
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        source = stack([open_piece(mapped) for open_piece in stored])
        return source._replace(targets=np.concatenate(targets) if targets else None)


def is_arrow_dataset(X: TableLike) -> bool:
    datasets = sys.modules.get("pyarrow.dataset")
    return datasets is not None and isinstance(X, datasets.Dataset)


def _scan(dataset: Any, columns: list[str] | None) -> Iterator[Any]:
    """By default, Arrow reads far ahead and holds on to all that it has read of a Parquet file."""
    import pyarrow as pa
    import pyarrow.dataset as ds

    names = dataset.schema.names
    if columns is None:
        indexes = (dataset.schema.pandas_metadata or {}).get("index_columns", [])
        columns = [name for name in names if name not in indexes]
    elif unknown := [name for name in columns if name not in names]:
        raise ValueError(f"columns names {unknown[0]!r}, which is not a column of the dataset")
    options = None
    if isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
        options = ds.ParquetFragmentScanOptions(pre_buffer=False, use_buffered_stream=True)
    if isinstance(dataset, ds.FileSystemDataset):
        # A dataset has the types of its first file, whose indices may be too narrow for the others.
        schema = dataset.schema
        for j, field in enumerate(schema):
            if pa.types.is_dictionary(kind := field.type):
                wide = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
                schema = schema.set(j, field.with_type(wide))
        # Arrow lets a schema drop and add nullable columns, but not change their types.
        nullable = pa.schema([field.with_nullable(True) for field in schema])
        dataset = dataset.replace_schema(pa.schema([])).replace_schema(nullable)
    yield from dataset.to_batches(
        columns,
        batch_readahead=0,
        fragment_readahead=0,
        use_threads=False,
        fragment_scan_options=options,
    )
    pa.default_memory_pool().release_unused()


def _open_batch(X: Any, columns: list[str] | None) -> Source:
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(X):
        raise TypeError("batches cannot be sparse; stack them into one sparse matrix")
    source = open_in_memory(X)
    return (
        source if columns is None else select(source, column_positions(columns, source, "columns"))
    )


def _store(source: Source, file: IO[bytes]) -> Callable[[mmap.mmap], Source]:
    """Writes a batch column after column. The result opens it once the file has been mapped."""
    rows, stored = source.rows, []
    for j in range(source.width):
        values, *kind = source.column(j, source.describe(j))
        array, dictionary = values if isinstance(values, Text) else (values, None)
        file.write(bytes(-file.tell() % array.itemsize))
        stored.append((file.tell(), array.dtype, dictionary, kind))
        file.write(np.ascontiguousarray(array).data)

    def column(mapped: mmap.mmap, j: int, what: str) -> Column:
        offset, dtype, dictionary, kind = stored[j]
        array = np.frombuffer(mapped, dtype, rows, offset)
        return Column._make([array if dictionary is None else Text(array, dictionary), *kind])

    shape, is_text = source[:3], source.has_text_names
    return lambda mapped: Source(*shape, partial(column, mapped), has_text_names=is_text)
