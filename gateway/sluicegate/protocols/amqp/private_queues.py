"""The queues that are private to a connection.

The broker does not say when one expires or is deleted, and a name that the client chose may then pass to a shared
queue. So before such a name is taken for private, the broker is asked.
"""

from dataclasses import dataclass
from itertools import islice

from sluicegate.engine.decisions import Cause, failed
from sluicegate.protocols.amqp.channel import Channel
from sluicegate.protocols.amqp.consumers import Source
from sluicegate.protocols.amqp.context import Context, Inquiry, Refused
from sluicegate.protocols.amqp.methods import PASSIVE, Code, Method
from sluicegate.protocols.amqp.operations import name_of
from sluicegate.resources.vocabulary import Action

MOST_BYTES = 4 * 2**20  # for the private queues of one connection
_QUEUE_BYTES = 400  # charged for each, beside its arguments
_LOOKS_FOR_ROOM = 8


@dataclass(frozen=True, slots=True)
class _Declaration:
    source: Source
    flags: int
    arguments: bytes


class PrivateQueues:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._declared: dict[str, _Declaration] = {}
        self.bytes = 0

    def __contains__(self, name: object) -> bool:
        """Whether it is private, if it still exists."""
        return name in self._declared

    def add(self, name: str, source: Source, flags: int, arguments: bytes) -> None:
        self.forget(name)
        self._declared[name] = _Declaration(source, flags, arguments)
        self.bytes += _QUEUE_BYTES + len(arguments)

    def forget(self, name: str) -> None:
        if declared := self._declared.pop(name, None):
            self.bytes -= _QUEUE_BYTES + len(declared.arguments)

    def is_server_named(self, name: str) -> bool:
        return name in self._declared and self._declared[name].source is Source.PRIVATE

    def source_of(self, name: str) -> Source:
        """Raises Inquiry and Refused."""
        if self.is_server_named(name):
            return Source.PRIVATE
        return Source.PRIVATE_NAMED if name in self._declared and self._exists(name) else Source.SHARED

    def resolve(self, channel: Channel, written: bytes) -> tuple[str, Source]:
        """The queue that a method means. Raises Inquiry, Refused and Unsupported."""
        if not (written or channel.last_queue):
            raise Refused("no previously declared queue", Code.NOT_FOUND)
        name = name_of(written or channel.last_queue, "the name of the queue")
        return name, self.source_of(name)

    def make_room(self) -> None:
        """At the bound, see whether the oldest still exist. Raises Inquiry and Refused."""
        if self.bytes < MOST_BYTES:
            return
        oldest = list(islice(self._declared, _LOOKS_FOR_ROOM))
        if not all(map(self._exists, oldest)):
            return
        for name in oldest:
            self._declared[name] = self._declared.pop(name)
        raise self._refused("", "the connection has as many private queues as it may")

    def _exists(self, name: str) -> bool:
        declared, written = self._declared[name], name.encode()
        if (learned := self._context.learned.get(("queue", name))) is None:
            # The first fails if there is no such queue, and the second if it is not this connection's.
            declares = [(0, written, PASSIVE, b""), (0, written, declared.flags, declared.arguments)]
            raise Inquiry(("queue", name), [(Method.QUEUE_DECLARE, values) for values in declares])
        if learned[0] in (Code.NOT_FOUND, Code.RESOURCE_LOCKED):
            self.forget(name)
        elif learned[0] != Code.REPLY_SUCCESS:
            raise self._refused(name, "the broker does not say whether the queue is still this connection's")
        return name in self._declared

    def _refused(self, name: str, reason: str) -> Refused:
        return Refused(self._context.principal.refuse(Action.CONFIGURE, name, failed(reason, Cause.OVER_QUOTA)))
