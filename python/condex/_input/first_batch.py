"""What the first batch of a `partial_fit` settles, and which later ones must be refused."""

import math

import numpy as np

from condex import _core
from condex._config import warn
from condex._typing import Array, Floats

# In a column with more labels than this, such as an identifier, new ones are to be expected.
_FEW_LABELS = 32
_REMEDY = "the first batch settles what the model can learn, so start again with one that"


def check_batch(
    first: Floats | None, data: _core.Dataset, schema: _core.Schema, jobs: int, *, fixed: bool
) -> Floats:
    """Refuse a batch that varies where the first did not. Returns `first` for the next call.

    `fixed` says that the parameters, not the first batch, settled the landmarks and the scales.
    """
    ranges, found = _core.batch_contents(data, jobs)
    if first is None:
        return ranges
    names = schema.names or range(schema.width)
    known = schema.levels
    for column, labels in found.levels.items():
        # Other text than labels is dates.
        if (old := known.get(column)) is not None and (new := _lacking(old, labels)):
            what = f"column {names[column]!r} has labels that the first batch lacked"
            is_identifier = old.is_text and len(old) == 0
            if len(old) <= _FEW_LABELS and not is_identifier:
                raise ValueError(f"{what}, such as {new[0]!r}; {_REMEDY} has every label")
            warn(f"{what}; they count as missing")
    if not fixed and (columns := np.flatnonzero(_starts_to_vary(first, ranges))).size:
        raise ValueError(
            f"column {names[columns[0]]!r} was constant in the first batch and now varies; "
            f"{_REMEDY} varies in it, or drop the column"
        )
    return first


def _lacking(old: _core.Labels, labels: _core.Labels) -> list[str | float]:
    if labels.is_text:
        return [label for label in labels.tolist() if math.isnan(old.match(str(label)))]
    # Numbers in a column of text are its labels' codes.
    allowed = set(range(len(old)) if old.is_text else old.tolist())
    return [label for label in labels.tolist() if label not in allowed]


def _starts_to_vary(first: Floats, later: Floats) -> Array:
    (low, high, gaps), (next_low, next_high, next_gaps) = first.T, later.T
    # The core ignores a column that varies by no more than rounding.
    constant = np.isclose(low, high, rtol=1e-14, atol=0)
    stays = np.isclose(np.minimum(low, next_low), np.maximum(high, next_high), rtol=1e-14, atol=0)
    always_missing = low > high
    changes = constant & (~stays | (next_gaps > gaps))
    return np.asarray(np.where(always_missing, next_low <= next_high, changes))
