"""Who may not connect, whatever the policies say: the endpoint's `blockedClients`, and ClientBlocks."""

from collections.abc import Iterator
from dataclasses import dataclass

from sluicegate.engine.bundle import Bundle
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.identity import Client
from sluicegate.policy.criteria import Criteria
from sluicegate.policy.walk import ClientList
from sluicegate.resources.client_block import ClientBlockSpec, format_time


@dataclass(frozen=True, slots=True)
class Block:
    name: str  # `blockedClients[N]` or `ClientBlock/NAME`
    clients: Criteria
    spec: ClientBlockSpec | None = None  # None for an entry of `blockedClients`

    @property
    def holds(self) -> bool:
        return not (self.spec and self.spec.has_ended)

    @property
    def fires_will(self) -> bool:
        return self.spec is not None and self.spec.will == "Fire"

    @property
    def refusal(self) -> Refusal:
        reason = f"the client is blocked by {self.name}"
        if self.spec is None:
            return Refusal(Outcome.DENIED, reason)
        until = f" until {format_time(self.spec.until)}" if self.spec.until else ""
        return Refusal(Outcome.DENIED, f"{reason}{until}: {self.spec.reason}", told="the client is blocked")


class Blocks:
    """The end of a block only lets clients back in, so it needs no timer: each question reads the clock."""

    def __init__(self, bundle: Bundle) -> None:
        listed = enumerate(bundle.endpoint.spec.blocked_clients)
        self._all = [Block(f"blockedClients[{position}]", Criteria(criteria)) for position, criteria in listed]
        self._all += (Block(str(each), Criteria(each.spec.clients), each.spec) for each in bundle.blocks)
        self._clients = ClientList([block.clients for block in self._all])

    def __bool__(self) -> bool:
        return bool(self._all)

    def __iter__(self) -> Iterator[Block]:
        return (block for block in self._all if block.holds)

    def matching(self, client: Client) -> Iterator[Block]:
        return (block for position in self._clients.matching(client) if (block := self._all[position]).holds)

    def first(self, client: Client) -> Block | None:
        return next(self.matching(client), None)
