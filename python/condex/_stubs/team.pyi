from collections.abc import Sequence

from condex import _team
from condex._stubs.data import Table

class Team:
    def __init__(self, team: _team.Team, /) -> None: ...

def joined_table(tables: list[Table]) -> Table: ...
def shared_table(
    tables: list[Table], team: Team, places: Sequence[int], partitions: int
) -> Table: ...
