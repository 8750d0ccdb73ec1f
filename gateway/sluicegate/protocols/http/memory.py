"""A request's part of the memory budget."""

import asyncio
from types import TracebackType

from sluicegate.enforcement.memory import STALLED, Budget, Holding
from sluicegate.protocols.http.problems import Problem


class Reservation:
    """Holds room for a request's content until the request is answered."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._holding, self._has_room = budget, Holding(), asyncio.Event()
        self._timeout = asyncio.timeout(None)

    async def __aenter__(self) -> "Reservation":
        await self._timeout.__aenter__()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._budget.release(self)
        try:
            await self._timeout.__aexit__(kind, error, trace)
        except TimeoutError:
            raise Problem(503, STALLED.reason, closes=True) from None

    async def hold(self, received: int, size: int) -> None:
        """Returns once there is room for `size` bytes; 0 says that all have come."""
        self._holding = Holding(received, size) if size else Holding(queued=received)
        self.revise()
        await self._has_room.wait()

    def revise(self) -> None:
        may_read = self._budget.update(self, self, False, self._holding)
        self._has_room.set() if may_read or not self._holding.size else self._has_room.clear()

    def evict(self) -> None:
        self._budget.release(self)
        self._timeout.reschedule(0)
