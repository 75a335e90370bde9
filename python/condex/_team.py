"""The processes that run one fit in step, each on its own share of the rows.

This is the Python side of cpp/base/team.hpp. Every member must make the same calls in the same
order, and all get the same answers. Members may be threads of one process, so make no call under a
lock.
"""

import numpy as np

from condex._typing import Array


class Team:
    """The team of one, which has nothing to exchange."""

    has_others = False
    is_first = True

    def sum(self, values: Array) -> Array:
        return values

    def maximum(self, values: Array) -> Array:
        return values

    def share[T](self, item: T) -> list[T]:
        """Every member's item, in the members' order."""
        return [item]

    def extremes(self, values: Array) -> tuple[float, float]:
        """The lowest and the highest of all members' values, or (inf, -inf) if there are none."""
        ends = self.maximum(np.array([-values.min(initial=np.inf), values.max(initial=-np.inf)]))
        return -float(ends[0]), float(ends[1])


ALONE = Team()
