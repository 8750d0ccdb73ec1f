"""One subscription, as STOMP knows it: its ids, its way of acknowledging, and its state at the broker."""

import re
from collections import OrderedDict
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from secrets import token_hex

from sluicegate.dialects.base import Unsupported
from sluicegate.dialects.stomp import Plan
from sluicegate.enforcement import subscribing
from sluicegate.enforcement.subscriptions import Subscription
from sluicegate.engine.decisions import Refusal, denied
from sluicegate.protocols.errors import Hangup, ProtocolError
from sluicegate.protocols.stomp.codec import Frame, Version, normal, unescape
from sluicegate.protocols.stomp.context import Context
from sluicegate.protocols.stomp.operations import subscribe_of
from sluicegate.resources.vocabulary import Action
from sluicegate.state.records import NEVER

MOST_UNACKNOWLEDGED = 65_536  # messages on one connection; the next waits
_ID = re.compile(r"(?! )[^\x00-\x1f]{1,200}(?<! )")  # which no broker trims or cuts


class AckMode(StrEnum):
    AUTO = "auto"
    CLIENT = "client"
    INDIVIDUAL = "client-individual"


class State(Enum):
    OPEN = auto()
    CLOSING = auto()  # what still comes for it goes back to the broker
    CLOSED = auto()  # at the broker; the client still has it if it only lost its grant


@dataclass(slots=True, eq=False)
class Consumer:
    id: str | None  # the client's, escaped; STOMP 1.0 may do without
    broker_id: str
    destination: str  # as the client wrote it
    plan: Plan
    subscription: Subscription
    mode: AckMode = AckMode.AUTO
    state: State = State.CLOSED
    awaits_acks: bool = False  # the broker keeps each message until the gateway acknowledges it
    window: int = MOST_UNACKNOWLEDGED
    is_wide: bool = False  # the broker sends all that it has, so `maxMessages` can bound it
    gathering: bool = False  # its backlog is held back, so that `maxMessages` can choose from all of it
    unacknowledged: dict[str, str] = field(default_factory=dict)  # in order; the broker's id by the client's
    # Set where the broker takes an ACK for all earlier messages too. It then has, in order, the broker's ids from the
    # first message that waits in the gateway, and whether each is settled.
    run: OrderedDict[str, bool] | None = None
    settled: int = 0  # messages that its next such ACK stands for
    most_settled: int = 0  # the most that one has stood for, so the broker's window is at least this wide
    # Set once such an ACK would settle another consumer's messages. That one's id then settles each message alone.
    stand_in: "Consumer | None" = None


def consumer_of(context: Context, frame: Frame) -> Consumer:
    """What a SUBSCRIBE asks for, if it is granted. Creating a shared subscription is judged apart. Raises Hangup."""
    written = frame.require("destination")
    given = frame.headers.get("id") if context.version is Version.V1_0 else frame.require("id")
    if given is not None and not _ID.fullmatch(unescape(given)):
        raise ProtocolError("an id has from 1 to 200 characters, no control character and no space at either end")
    try:
        mode = AckMode(frame.headers.get("ack", AckMode.AUTO))
    except ValueError:
        raise ProtocolError(f"ack must be one of {', '.join(AckMode)}") from None
    own_id = given and normal(given)
    broker_id = own_id or f"sluicegate-{token_hex(8)}"
    try:
        request, plan = subscribe_of(context.dialect, frame.plain_headers() | {"id": unescape(broker_id)})
        if plan.shared and plan.name == broker_id != own_id:
            raise Unsupported("a shared subscription needs a name")
    except Unsupported as error:
        raise Hangup(context.principal.refuse(Action.SUBSCRIBE, unescape(written), denied(str(error)))) from None
    subscription = subscribing.subscribe(context.principal, request, request.subject.name)
    if isinstance(subscription, Refusal):
        raise Hangup(subscription)
    if plan.durable and subscription.expiry != NEVER:
        plan.headers.update(context.dialect.lifetime_headers(plan.headers, subscription.expiry))
    # Where nothing is kept for it or for others, the broker needs no acknowledgements unless the client gives them.
    awaits_acks = not plan.browse and (request.subject.competes or plan.durable or mode is not AckMode.AUTO)
    return Consumer(own_id, broker_id, normal(written), plan, subscription, mode, awaits_acks=awaits_acks)
