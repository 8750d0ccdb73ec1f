"""All that the rest of the gateway knows of a protocol."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from sluicegate.dialects.base import Destination
from sluicegate.enforcement.operations import Envelope, Subscribe
from sluicegate.engine.decisions import Cause, Refusal, denied
from sluicegate.engine.login import Credentials
from sluicegate.engine.revision import Revision
from sluicegate.net.acceptors import Acceptor
from sluicegate.net.dialer import Dialer
from sluicegate.protocols.broker_client import BrokerClient, DriverHost
from sluicegate.resources.policy_test import Request
from sluicegate.resources.vocabulary import Action


@dataclass(frozen=True, slots=True)
class Operation:
    """A request as enforcement gets it, and the message that is sent with it or would be delivered for it."""

    target: Destination | Subscribe
    envelope: Envelope


class Driver(ABC):
    actions: tuple[Action, ...]  # that its clients can take on topics and queues
    names_exchanges = False  # they can reach topics of other exchanges than the default one

    @abstractmethod
    def operation(self, revision: Revision, request: Request, content: bytes) -> Operation | Refusal:
        """What becomes of a request on a topic or queue, by the same steps that a session takes with it."""

    @abstractmethod
    def acceptor(self, host: DriverHost) -> Acceptor:
        """What makes a session for each connection."""


class BrokerDriver(Driver):
    """A protocol that brokers speak too."""

    follows_topics = False  # its broker client is a TopicClient

    @abstractmethod
    def prepare(self, revision: Revision, to: Destination, envelope: Envelope, expiry: int) -> Envelope | Refusal:
        """Another protocol's message as this one's broker client would carry it, which is what filters must judge."""

    @abstractmethod
    async def connect(self, dialer: Dialer, login: Credentials) -> BrokerClient:
        """Raises BrokerError."""

    def delivered(self, revision: Revision, envelope: Envelope) -> Envelope:
        """For the tools: what is left of a message when its broker client receives it."""
        return envelope

    def browsing(self, revision: Revision, queue: str) -> Refusal | None:
        """Why its broker client cannot browse the queue. If it can, it is a QueueClient."""
        return denied("the broker's protocol cannot browse", Cause.UNSUPPORTED)


class SessionDriver(BrokerDriver):
    """A protocol whose broker keeps a session for each offline client, with its share of a group's messages."""

    @abstractmethod
    async def unsubscribe_offline(
        self, dialer: Dialer, login: Credentials, client_id: str, expiry: int, filters: Sequence[str]
    ) -> bool:
        """Leave the session `expiry` seconds to live. False if the broker has no such session. Raises BrokerError."""


def too_large(revision: Revision, size: int) -> Refusal | None:
    """For the tools. A session refuses such a request as soon as it has read its length."""
    most = revision.spec.limits.max_message_size
    reason = f"the message takes {size} bytes on this protocol, and maxMessageSize is {most}"
    return denied(reason, Cause.TOO_LARGE) if size > most else None
