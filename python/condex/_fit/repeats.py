"""Makes each row stand for one independent observation, which is what holding rows out assumes.

A row that was entered twice would judge its own copy, so copies become one row with their total
weight. A table that was summed to a row for each cell and outcome has the opposite fault: without
a cell's positives, its negatives predict them as badly as can be. It is spread into rows again.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._fit.sample import Sample
from condex._model.plain_rows import plain_rows
from condex._team import ALONE
from condex._typing import Array, Floats

# Fewer copies than this share of the rows mislead no fit, and weights would slow it.
_MIN_COPIES = 0.01
# How many times as common copies must be as the rows that disagree would suggest, and as
# independent columns would make them. Nobody enters each row as often as the first.
_BEYOND_CHANCE, _BEYOND_INDEPENDENCE = 20, 3
# So few distinct rows are the cells of a design, and no sample.
_FEW_CELLS = 20
# Limits on the rows that are compared, and on the rows and values that are read or written densely.
_MAX_COMPARED_ROWS = 2**18
_SPREAD_ROWS, _MAX_SPREAD = 2**16, 8
_MAX_VALUES = 2**24


def independent_rows(
    sample: Sample, counts: Floats | None, groups: Array | None, jobs: int
) -> Sample:
    """`counts` are the user's weights, and `groups` the group number of each row of the table."""
    cells, outcomes = _core.row_hashes(sample.data, jobs)
    if groups is not None:
        cells += groups[sample.rows].astype(np.uint64)
    # Choosing rows by their hash keeps all of a cell or none.
    compared = cells <= min(2**64 * _MAX_COMPARED_ROWS // len(sample), 2**64 - 1)
    some = sample.whole(cells, compared), sample.whole(outcomes, compared)
    cell_sizes = _sizes(some[0])
    if len(cell_sizes) >= (1 - _MIN_COPIES) * len(some[0]):
        return sample
    sizes = _Sizes(cell_sizes, _sizes(some[1]), _sizes(np.add(*some)))
    if _has_copies(sample, sizes):
        return _merge(sample, cells + outcomes)
    if counts is not None and groups is None and _is_summed(sizes):
        return _spread(sample, counts)
    return sample


class _Sizes(NamedTuple):
    """How many of the compared rows have each X, each y, and each pair of the two."""

    cells: Array
    outcomes: Array
    both: Array


def _has_copies(sample: Sample, sizes: _Sizes) -> bool:
    rows = int(sizes.both.sum())
    if not max(rows / _BEYOND_CHANCE, _FEW_CELLS) < len(sizes.both) < (1 - _MIN_COPIES) * rows:
        return False
    # Rows that meet in a cell by chance also disagree now and then, as copies never do.
    copies, agreement = _pairs(sizes.both), _pairs(sizes.outcomes) / math.comb(rows, 2)
    disagreeing = _pairs(sizes.cells) - copies
    if copies * (1 - agreement) <= _BEYOND_CHANCE * disagreeing * agreement:
        return False
    meeting = _chance_of_one_cell(sample) * len(sample) * (rows - 1) / 2
    return copies > _BEYOND_INDEPENDENCE * (meeting - disagreeing)


def _is_summed(sizes: _Sizes) -> bool:
    """Summing leaves no copies, most rows sharing a cell, and outcomes that recur across cells, of
    which one has most of them.
    """
    cells, outcomes, both = sizes
    shared = 2 * cells[cells > 1].sum() > len(both)
    recur = 2 * len(outcomes) <= len(both)
    return bool(both.max() == 1 and shared and recur and 3 * cells.max() >= 2 * len(outcomes))


def _sizes(values: Array) -> Array:
    sizes: Array = np.unique(values, return_counts=True)[1]
    return sizes


def _pairs(sizes: Array) -> float:
    return float((sizes * (sizes - 1.0)).sum() / 2)


def _chance_of_one_cell(sample: Sample) -> float:
    """The chance that two rows agree in every column, if the columns were independent."""
    data = sample.data.sample(min(2048, max(2, _MAX_VALUES // sample.schema.width)))
    pairs = np.array([_pairs(_sizes(column)) for column in _core.coded_rows(data).T])
    # Labels repeat by nature. Numbers may do so only in copies, so those pairs are left out.
    alike = np.full(len(pairs), _pairs(_sizes(_core.row_hashes(data, 1)[0])))
    alike[list(sample.schema.levels)] = 0
    return float(np.prod((pairs - alike) / np.maximum(math.comb(len(data), 2) - alike, 1)))


def _merge(sample: Sample, hashes: Array) -> Sample:
    _, firsts, kinds = np.unique(sample.whole(hashes), return_index=True, return_inverse=True)
    totals = np.zeros(len(sample))
    totals[firsts] = np.bincount(kinds, sample.whole(sample.own_weights()))
    return sample.weighted(sample.scattered(sample.own(totals)))


def _common_divisor(values: Floats) -> float:
    """Euclid's algorithm, to within rounding."""
    divisor, tolerance = 0.0, 1e-7 * values.min()
    for value in np.unique(values).tolist():
        while value > tolerance:
            divisor, value = value, abs(math.remainder(divisor, value))
    return divisor


def _spread(sample: Sample, counts: Floats) -> Sample:
    """A table that every member holds whole, with a row for each count if it has room for them."""
    room = min(max(_SPREAD_ROWS, _MAX_SPREAD * len(sample)), _MAX_VALUES // sample.schema.width)
    if room < 2 * len(sample):
        return sample
    counts = sample.whole(counts[sample.rows])
    # Only the weights' ratios matter.
    counts = (counts / _common_divisor(counts)).round()
    if counts.max() == 1:
        return sample
    copies = np.ceil(counts * min(1, room / counts.sum())).astype(np.intp)
    rows = np.arange(len(sample)).repeat(copies)

    def spread(values: Array) -> Array:
        return sample.whole(values[sample.rows])[rows]

    columns = list(plain_rows(sample.data.sample(len(sample)), sample.schema).T[:, rows])
    if (exposure := sample.schema.exposure) is not None:
        columns[exposure] = spread(_core.exposures(sample.table, sample.schema))
    for j, levels in sample.schema.levels.items():
        if levels.is_text:
            columns[j] = np.nan_to_num(columns[j], nan=-1).astype(np.int32), levels.tolist()
    # Rounding makes the copies' weights exactly equal, where they should be.
    weights = (sample.whole(sample.own_weights()) / copies).astype(np.float32).astype(float)
    return replace(
        sample,
        table=_core.Table.frame(columns, len(rows)),
        targets=spread(sample.targets),
        weights=None,
        offsets=None if sample.offsets is None else spread(sample.offsets),
        team=ALONE,
        selection=None,
        origins=sample.whole(sample.data.identities())[rows],
    ).weighted(weights[rows])
