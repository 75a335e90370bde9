"""The calendar parts of dates as ONNX operators, which know no dates."""

from functools import cached_property

import numpy as np

from condex import _core
from condex._model.onnx.graph import Graph

_DAY = 86400.0
# The Gregorian calendar repeats after an era of 400 years. Years here start in March, so that a
# leap day is the last of its year.
_ERA_DAYS = 146097
_ERA_START_TO_1970 = 719468.0
_MARCH_TO_JANUARY = 306.0
_THURSDAY = 3.0


class LocalTime:
    """Each part has the shape of `utc`, and is NaN where the date is missing or too far."""

    def __init__(self, graph: Graph, utc: str, zone: _core.Zone) -> None:
        self._op = op = graph.op
        known = op("LessOrEqual", op("Abs", utc), _core.farthest_date)
        local = op("Floor", op("Add", utc, self._offset(utc, zone)))
        self._seconds = op("Where", known, local, np.nan)
        self._day = self._quotient(self._seconds, _DAY)

    def part(self, part: _core.Operation) -> str:
        op = self._op
        if part == _core.Operation.time_of_day:
            return op("Div", self._remainder(self._seconds, _DAY), 3600.0)
        if part == _core.Operation.weekday:
            return self._remainder(op("Add", self._day, _THURSDAY), 7)
        year, day = self._year_and_day
        if part == _core.Operation.day_of_year:
            leap = op("Sub", self._days_before(year), self._days_before(op("Sub", year, 1.0)))
            since_january = op("Sub", day, _MARCH_TO_JANUARY)
            return op(
                "Where",
                op("Less", since_january, 0.0),
                op("Add", since_january, leap),
                since_january,
            )
        # From March on, every five months have 153 days.
        month = self._quotient(op("Add", op("Mul", day, 5.0), 2.0), 153)
        if part == _core.Operation.month:
            return self._remainder(op("Add", month, 2.0), 12)
        return op("Sub", day, self._quotient(op("Add", op("Mul", month, 153.0), 2.0), 5))

    @cached_property
    def _year_and_day(self) -> tuple[str, str]:
        """The year of the era, and the days since its first of March."""
        op = self._op
        day = self._remainder(op("Add", self._day, _ERA_START_TO_1970), _ERA_DAYS)
        leap_days = op("Sub", self._quotient(day, 1460), self._quotient(day, 36524))
        leap_days = op("Add", leap_days, self._quotient(day, _ERA_DAYS - 1))
        year = self._quotient(op("Sub", day, leap_days), 365)
        return year, op("Sub", day, self._days_before(year))

    def _days_before(self, year: str) -> str:
        op = self._op
        leap_days = op("Sub", self._quotient(year, 4), self._quotient(year, 100))
        return op("Add", op("Mul", year, 365.0), op("Add", leap_days, self._quotient(year, 400)))

    def _offset(self, utc: str, zone: _core.Zone) -> str:
        """By binary search, on transitions that are padded to a power of two."""
        op, steps = self._op, len(zone.transitions).bit_length()
        starts = np.full(2**steps, np.nan)
        starts[1 : len(zone.offsets)] = zone.transitions
        table, found = op("Identity", starts), op("Identity", 0)
        for step in reversed(range(steps)):
            further = op("Add", found, 2**step)
            found = op(
                "Where", op("LessOrEqual", op("Gather", table, further), utc), further, found
            )
        return op("Gather", np.array(zone.offsets), found)

    def _quotient(self, value: str, divisor: float) -> str:
        return self._op("Floor", self._op("Div", value, float(divisor)))

    def _remainder(self, value: str, divisor: float) -> str:
        whole = self._op("Mul", self._quotient(value, divisor), float(divisor))
        return self._op("Sub", value, whole)
