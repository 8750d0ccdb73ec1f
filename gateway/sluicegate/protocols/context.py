"""What the parts of a session share on any protocol: its two wires, its client, and the way back in after a wait."""

from collections.abc import Callable

from sluicegate.engine.login import Login, Peer
from sluicegate.protocols.ports import Host, Timer, Transport


def ignore(*_: object) -> None:
    pass


class BaseContext:
    __slots__ = ("_deadline", "broker", "client", "client_congested", "host", "login", "run", "to_broker", "to_client")

    def __init__(self, host: Host, client: Transport, peer: Peer, run: Callable[..., None]) -> None:
        self.host, self.client, self.login = host, client, Login(peer)
        self.broker: Transport | None = None
        self.run = run  # the session's way in for anything that happens later
        self.to_client: list[bytes] = []
        self.to_broker: list[bytes] = []
        self.client_congested = False
        self._deadline: Timer | None = None

    def then(self, step: Callable[..., None], *fixed: object) -> Callable[..., None]:
        """A callback for the host, which resumes the session at `step`."""
        return lambda *results: self.run(step, *fixed, *results)

    def later(self, seconds: float, step: Callable[..., None], *fixed: object) -> Timer:
        return self.host.later(seconds, self.then(step, *fixed))

    def set_deadline(self, seconds: float | None, step: Callable[[], None] = ignore) -> None:
        """Replace the one deadline that a session has at a time; None leaves it without."""
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None if seconds is None else self.later(max(seconds, 0), step)

    def close(self) -> None:
        self.set_deadline(None)
        self.run = ignore  # or the context would keep its session alive
        self.client.close()
        if self.broker:
            self.broker.close()
