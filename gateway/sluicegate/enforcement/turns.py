"""Fair shares of time. Once a round of the event loop has had enough work, further work queues for the next."""

from collections import deque
from collections.abc import Callable, Hashable
from time import perf_counter

TURN_SECONDS = 0.01  # of one connection's work, after which it queues again
COSTLY_SECONDS = 0.0002  # a turn shorter than this is not worth counting
_ROUND_SECONDS = 0.025

Later = Callable[[float, Callable[[], None]], object]
_Queues = dict[Hashable, deque[Callable[[], None]]]


class Turns:
    """Clients are served in rotation, however many connections each has, and cheap work alternates with costly."""

    def __init__(self, later: Later) -> None:
        self._later = later
        self.is_spent = False  # work that arrives now has to wait
        self._seconds, self._is_scheduled = 0.0, False
        self._cheap: _Queues = {}
        self._costly: _Queues = {}

    def charge(self, seconds: float) -> None:
        self._seconds += seconds
        self.is_spent = self._seconds > _ROUND_SECONDS
        self._schedule()

    def wait(self, client: Hashable, is_costly: bool, resume: Callable[[], None]) -> None:
        (self._costly if is_costly else self._cheap).setdefault(client, deque()).append(resume)
        self._schedule()

    def _schedule(self) -> None:
        if not self._is_scheduled:
            self._is_scheduled = True
            self._later(0, self._next_round)

    def _next_round(self) -> None:
        ends = perf_counter() + _ROUND_SECONDS
        while (self._cheap or self._costly) and perf_counter() < ends:
            for queues in filter(None, (self._cheap, self._costly)):
                queue = queues.pop(client := next(iter(queues)))
                resume = queue.popleft()
                if queue:
                    queues[client] = queue
                self._seconds, self.is_spent = 0.0, False
                resume()
        self._seconds, self.is_spent, self._is_scheduled = 0.0, False, False
        if self._cheap or self._costly:
            self._schedule()
