"""Reads what comes with each row: targets, weights, offsets and groups."""

import numpy as np

from condex._input import columns
from condex._input.columns import to_array
from condex._typing import Array, ColumnLike, Floats


def read_numbers(values: ColumnLike, what: str) -> Floats:
    """An array of any shape as contiguous float64, with every library's null as NaN."""
    array = to_array(values, what)
    if array.dtype.kind in "OUST":
        flat = columns.from_numpy(array.ravel(), what)
        if isinstance(flat, columns.Text):
            # One stray word makes a file's whole column text.
            example = min(flat.dictionary, key=lambda label: any(map(str.isdigit, label)))
            raise ValueError(
                f"{what} must be numbers, but holds text such as {example!r}; "
                "convert it, for example with pandas.to_numeric"
            )
        array = flat.reshape(array.shape)
    return np.require(columns.as_numbers(array, what), np.float64, ["C", "A", "E"])


def read_weights(values: ColumnLike, rows: int, what: str) -> Floats:
    weights = read_numbers(values, what)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"{what} has shape {weights.shape}, but there are {rows} rows")
    if not np.isfinite(weights).all():
        raise ValueError(f"{what} contains NaN or infinity")
    if (weights < 0).any():
        raise ValueError(f"{what} contains a negative weight")
    return weights


def read_offsets(values: ColumnLike | None, rows: int, outputs: int, what: str) -> Floats | None:
    """A number, one for each row, or one for each row and output, as the last of those."""
    if values is None:
        return None
    offsets = read_numbers(values, what)
    if offsets.shape not in ((), (rows,), (rows, 1), (rows, outputs)):
        raise ValueError(
            f"{what} has shape {offsets.shape}, but there are {rows} rows and {outputs} output(s)"
        )
    if not np.isfinite(offsets).all():
        raise ValueError(f"{what} contains NaN or infinity")
    if offsets.ndim == 1:
        offsets = offsets[:, None]
    return np.ascontiguousarray(np.broadcast_to(offsets, (rows, outputs)))


def read_groups(groups: ColumnLike, rows: int) -> Array:
    """An int64 code for each row's group, from 0, in the sorted order of the groups' labels."""
    labels = to_array(groups, "groups")
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"groups has shape {labels.shape}, but there are {rows} rows")
    labels = labels.ravel()
    values = columns.from_numpy(labels, "groups")
    if np.any(values.positions < 0 if isinstance(values, columns.Text) else np.isnan(values)):
        raise ValueError("groups contains a missing value")
    if labels.dtype.kind == "f":
        columns.require_exact_labels(labels, "groups")
    return np.unique(labels, return_inverse=True)[1].astype(np.int64)
