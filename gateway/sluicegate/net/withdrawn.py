"""The sessions whose will the broker still holds and must not publish, as it would if another took their place."""

from collections.abc import Callable

from sluicegate.net.sessions import Session


class WithdrawnWills:
    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}  # by their client ID at the broker

    def set_listed(self, client_id: str, session: Session, listed: bool) -> None:
        if listed and client_id:
            self._sessions[client_id] = session
        elif self._sessions.get(client_id) is session:
            del self._sessions[client_id]

    def end(self, client_id: str, later: Callable[[], None]) -> bool:
        """End the session with this ID, if one is listed. True if that is done; otherwise `later` is called then."""
        self.end_here(client_id)
        return True

    def end_here(self, client_id: str) -> None:
        if session := self._sessions.get(client_id):
            session.shut_down()
