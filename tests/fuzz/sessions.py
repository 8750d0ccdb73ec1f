"""What the harnesses of whole sessions share."""

import itertools
import logging
from contextlib import contextmanager

STEP = b"\xfe\xfe"  # parts the steps of an input


class _Failures(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self.records = []

    def emit(self, record):
        self.records.append(record)


@contextmanager
def no_failures_logged():
    """A session survives any exception, and logs it. To a harness that is a fault."""
    log, failures = logging.getLogger("sluicegate"), _Failures()
    log.addHandler(failures)
    try:
        yield
    finally:
        log.removeHandler(failures)
    for record in failures.records:
        raise AssertionError(record.getMessage()) from record.exc_info[1] if record.exc_info else None


class Game:
    """The steps that mean the same in every protocol. A closed transport falls silent, as a real one does."""

    def __init__(self, host, client, session, revisions):
        self.host, self.client, self.broker, self.session = host, client, None, session
        self._revisions, self._congested = revisions, itertools.cycle((True, False))

    @property
    def open_sides(self):
        return not self.client.closed, bool(self.broker and not self.broker.closed)

    def step(self, letter, data):
        session, host, (client, broker) = self.session, self.host, self.open_sides
        match letter:
            case b"t":
                host.advance(len(data) / 2 + 0.01)
            case b"r":
                host.enforcer.revision = next(other for other in self._revisions if other is not host.enforcer.revision)
                session.revise()
            case b"d" if host.letters:
                host.letters.pop(-bool(data))[1]("no room" if data == b"!" else "")
            case b"w" if client:
                session.client_congested(next(self._congested))
            case b"s":
                session.end_shared_subscription("g")
            case b"x" if client:
                session.client_closed()
            case b"X" if broker:
                session.broker_closed("it went away")

    def answer_dial(self, new_transport):
        if self.host.dialled:
            self.broker = new_transport()
            self.host.dialled.pop().broker_opened(self.broker)

    def finish(self):
        self.step(b"x", b"")
        self.host.advance(60)
        assert not any(self.open_sides), "the session outlives its client"
        self.host.letters.clear()
        del self.session
