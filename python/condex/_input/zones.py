"""A date column's zone, as the table of offsets that a model keeps."""

import datetime
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from condex import _core
from condex._team import Team
from condex._typing import Array

# A zone or its name; or for dates that only carry offsets, each row's, with NaN where it has none.
type Clock = str | datetime.tzinfo | Array

# Outside these years, a zone keeps its nearest offset.
_YEARS = (1900, 2200)
_WEEK = 7 * 86400
_YEAR = 365 * 86400
# Offsets that change more often than this are those of several places.
_CHANGES_PER_YEAR = 4
_OFFSET = re.compile(r"[-+]\d\d:?\d\d")

type _Table = tuple[str, tuple[int, ...], tuple[int, ...]]


def zone_of(parts: Sequence[tuple[Array, Clock]], team: Team) -> _core.Zone:
    """The zone of a column, from the seconds and the clock of each of its pieces."""
    tables = [None if isinstance(clock, np.ndarray) else _table(clock) for _, clock in parts]
    shared = set().union(*team.share(set(tables)))
    if len(shared) == 1 and (table := shared.pop()) is not None:
        return _core.Zone(*table)
    sightings: set[tuple[int, int]] = set()
    for (seconds, offsets), table in zip(parts, tables, strict=True):
        if table is not None:
            offsets = np.array(table[2])[np.searchsorted(table[1], seconds, "right")]
        sightings |= _first_sightings(seconds, np.asarray(offsets))
    return _core.Zone(*_observed(set().union(*team.share(sightings))))


def _table(clock: str | datetime.tzinfo) -> _Table:
    # zoneinfo's rules run on for ever, but those of pytz, whose zones have a `zone`, end in 2037.
    zone = getattr(clock, "key", None) or getattr(clock, "zone", None) or clock
    return _named_table(zone) if isinstance(zone, str) else _probe(zone, str(zone))


@lru_cache(32)
def _named_table(name: str) -> _Table:
    from zoneinfo import ZoneInfo  # Only a fit needs it, and it would slow a server's start.

    if _OFFSET.fullmatch(name):
        return _probe(datetime.datetime.strptime(name, "%z").tzinfo or datetime.UTC, name)
    return _probe(datetime.UTC if name == "UTC" else ZoneInfo(name), name)


def _probe(zone: datetime.tzinfo, name: str) -> _Table:
    """A tzinfo does not list its transitions, so they are found by bisection within each week."""
    if (fixed := zone.utcoffset(None)) is not None:
        return _fixed(int(fixed.total_seconds()))

    epoch = datetime.datetime.fromtimestamp(0, datetime.UTC)

    def offset(second: int) -> int:
        # On Windows, `fromtimestamp` refuses the years before 1970.
        ahead = (epoch + datetime.timedelta(0, second)).astimezone(zone).utcoffset()
        return int(ahead.total_seconds()) if ahead else 0

    first, last = ((year - 1970) * _YEAR for year in _YEARS)
    transitions, offsets = [], [offset(first)]
    for low, end in pairwise(range(first, last, _WEEK)):
        while offset(end) != offsets[-1]:
            high = end
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == offsets[-1] else (low, middle)
            transitions.append(low := high)
            offsets.append(offset(high))
    return name, tuple(transitions), tuple(offsets)


def _fixed(offset: int) -> _Table:
    return str(datetime.timezone(datetime.timedelta(seconds=offset))), (), (offset,)


def _first_sightings(seconds: Array, offsets: Array) -> set[tuple[int, int]]:
    """The first second at which each offset occurs in each week, with that offset."""
    sightings = set()
    known = np.isfinite(seconds) & ~np.isnan(offsets)
    for offset in np.unique(offsets[known]).tolist():
        own = np.sort(np.floor(seconds[known & (offsets == offset)]))
        firsts = own[np.unique(own // _WEEK, return_index=True)[1]]
        sightings |= {(int(second), int(offset)) for second in firsts.tolist()}
    return sightings


def _observed(sightings: set[tuple[int, int]]) -> _Table:
    """The offsets as they occurred, with the latest held from then on; or else UTC."""
    # Each piece had its own first sighting in a week. The earliest counts.
    weekly = {(at // _WEEK, offset): (at, offset) for at, offset in sorted(sightings, reverse=True)}
    if not (ordered := sorted(weekly.values())):
        return _fixed(0)
    changes = [later for earlier, later in pairwise(ordered) if later[1] != earlier[1]]
    if not changes:
        return _fixed(ordered[0][1])
    transitions, offsets = zip(*changes, strict=True)
    is_rare = len(changes) <= _CHANGES_PER_YEAR * (ordered[-1][0] - ordered[0][0]) / _YEAR + 1
    if not is_rare or len(set(transitions)) < len(transitions):
        return _fixed(0)
    offsets = (ordered[0][1], *offsets)
    name = " or ".join(_fixed(offset)[0] for offset in sorted(set(offsets)))
    return name, transitions, offsets
