"""A team whose members are Dask tasks, which meet at an actor."""

import asyncio
import functools
import pickle
from typing import Any

import numpy as np

from condex._team import Team
from condex._typing import Array

# The hub answers this often even if members are missing, so that its silence means that it is gone.
_PATIENCE_SECONDS = 2
_LONGEST_SILENCE_SECONDS = 120
_REDUCTIONS = {"sum": np.add, "maximum": np.maximum}


class Hub:
    """Collects one message from each member, and gives all of them the same answer."""

    def __init__(self, members: int) -> None:
        self._members = members
        self._step = 0
        self._messages: dict[int, tuple[str, Any]] = {}
        self._answer: Any = None
        self._complete = asyncio.Event()
        self._failure: str | None = None
        self._bytes = 0

    async def meet(self, header: tuple[int, int, str], message: Any) -> Any:
        """The answer of a step, or None if the member should ask again, without its message."""
        step, rank, kind = header
        if message is not None:
            self._receive(step, rank, kind, message)
        if step == self._step and self._failure is None:
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await self._complete.wait()
            except TimeoutError:
                return None
        if self._failure is not None:
            raise RuntimeError(self._failure)
        return self._answer

    async def abandon(self) -> None:
        self._fail("the fit was abandoned")

    async def traffic(self) -> tuple[int, int]:
        """The round trips so far, and the bytes that the members have sent in all."""
        return self._step, self._bytes

    def _receive(self, step: int, rank: int, kind: str, message: Any) -> None:
        alike = all(
            kind == other_kind and (kind == "share" or message.shape == other.shape)
            for other_kind, other in list(self._messages.values())[:1]
        )
        if step != self._step or rank in self._messages or not alike:
            self._fail("the workers fell out of step, as they do if one of them is restarted")
            return
        self._messages[rank] = kind, message
        self._bytes += memoryview(message).nbytes
        if len(self._messages) < self._members:
            return
        # In the members' order, so that the order of arrival changes no bit.
        messages = [self._messages.pop(member)[1] for member in range(self._members)]
        self._answer = (
            messages if kind == "share" else functools.reduce(_REDUCTIONS[kind], messages)
        )
        self._step += 1
        self._complete.set()
        self._complete = asyncio.Event()

    def _fail(self, reason: str) -> None:
        self._failure = self._failure or reason
        self._complete.set()


class HubTeam(Team):
    """One member's line to the hub, which is a `distributed.Actor`."""

    has_others = True

    def __init__(self, hub: Any, rank: int) -> None:
        self._meet, self._rank, self._step = hub.meet, rank, 0
        self.is_first = rank == 0

    def sum(self, values: Array) -> Array:
        return np.asarray(self._exchange("sum", values))

    def maximum(self, values: Array) -> Array:
        return np.asarray(self._exchange("maximum", values))

    def share[T](self, item: T) -> list[T]:
        return [pickle.loads(message) for message in self._exchange("share", pickle.dumps(item))]

    def _exchange(self, kind: str, message: Any) -> Any:
        header, answer = (self._step, self._rank, kind), None
        self._step += 1
        try:
            while answer is None:
                answer = self._meet(header, message).result(_LONGEST_SILENCE_SECONDS)
                message = None
        except OSError as error:
            raise RuntimeError("a worker was lost during the fit; fit again") from error
        return answer
