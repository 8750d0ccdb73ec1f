"""Temporary destinations. No policy names them: a client may use its own, and those that it was asked to reply to."""

from sluicegate.engine.decisions import Decision, Outcome, Refusal
from sluicegate.engine.revision import Revision, stage_of
from sluicegate.filters.chain import missing_step
from sluicegate.protocols.stomp.codec import normal
from sluicegate.resources.vocabulary import Action

MOST_REPLY_ADDRESSES = 10_000  # past it, the one that was delivered longest ago is forgotten
_LONGEST_ADDRESS = 512

NOT_ASKED = Refusal(Outcome.DENIED, "no message with this temporary reply-to was delivered on this connection")


class ReplyAddresses:
    """The `reply-to` headers that were delivered to the client."""

    __slots__ = ("_addresses",)

    def __init__(self) -> None:
        self._addresses: dict[str, None] = {}

    def __contains__(self, address: str) -> bool:
        return normal(address) in self._addresses

    def add(self, address: str) -> None:
        addresses = self._addresses
        if len(address) <= _LONGEST_ADDRESS:
            addresses.pop(address, None)
            addresses[address] = None
            if len(addresses) > MOST_REPLY_ADDRESSES:
                del addresses[next(iter(addresses))]


def temporary_route(revision: Revision, action: Action) -> Decision:
    """With no policy, only the endpoint's own filters apply."""
    listed = [revision.filters.get(name) or missing_step(name) for name in revision.spec.filters]
    steps = tuple(step for step in listed if stage_of(action) in step.stages)
    return Decision(action, None, steps=steps, plain=not steps)
