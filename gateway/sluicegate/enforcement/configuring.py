"""Configure: creating and deleting queues and exchanges, and routing messages from one to another.

An exchange is named in the space of topics. Refusals are recorded.
"""

from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.operations import Target
from sluicegate.engine.decisions import Refusal
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.vocabulary import Action, Space

ALL_TOPICS = "#"


def change(principal: Principal, space: Space, name: str) -> Refusal | None:
    """May the client create, empty or delete the queue or exchange?"""
    return _conclude(principal, name, _target(space, name), _whole(principal, space, name))


def declare(principal: Principal, space: Space, name: str, passive: bool) -> bool | Refusal:
    """True if the client may create the queue or exchange, and False if it may only learn whether that exists."""
    found = _whole(principal, space, name)
    if isinstance(found, Refusal) and principal.authorizer.has_any_grant(space, name):
        # Audit mode must leave the request as it is.
        return not passive and principal.waives(Action.CONFIGURE, name, found, _target(space, name))
    return _conclude(principal, name, _target(space, name), found) or not passive


def route(principal: Principal, exchange: str, topics: str) -> Refusal | None:
    """May the client route the messages of a topic filter out of the exchange, or dead letters into it?"""
    return _conclude(
        principal,
        topics,
        Target(Action.CONFIGURE, Space.TOPIC, topics, exchange),
        _routing(principal, exchange, topics, topics),
    )


def route_to_exchange(principal: Principal, exchange: str, topics: str) -> Refusal | None:
    """May it bind the exchange to another, from which these topics would come?"""
    return _conclude(
        principal, exchange, _target(Space.TOPIC, exchange), _routing(principal, exchange, ALL_TOPICS, topics)
    )


def route_to_queue(principal: Principal, queue: str) -> Refusal | None:
    return _conclude(
        principal,
        queue,
        _target(Space.QUEUE, queue),
        principal.authorizer.grant(Action.CONFIGURE, Space.QUEUE, queue, routed=queue),
    )


def hinges_on_key(principal: Principal, exchange: str, topics: str, onward: str | None = None) -> bool:
    """Whether it matters that the exchange routes only these topics, maybe to the exchange `onward`."""

    def may_route(routed: str) -> bool:
        needs = [(exchange, routed)] + ([] if onward is None else [(onward, ALL_TOPICS)])
        return not any(isinstance(_routing(principal, *need, routed), Refusal) for need in needs)

    return may_route(topics) and not may_route(ALL_TOPICS)


def _target(space: Space, name: str) -> Target:
    """A queue, or all topics of an exchange."""
    return (
        Target(Action.CONFIGURE, space, name)
        if space is Space.QUEUE
        else Target(Action.CONFIGURE, space, ALL_TOPICS, name)
    )


def _whole(principal: Principal, space: Space, name: str) -> MessagingPolicy | Refusal:
    if space is Space.QUEUE:
        return principal.authorizer.grant(Action.CONFIGURE, space, name)
    return principal.authorizer.grant(Action.CONFIGURE, space, ALL_TOPICS, name)


def _routing(principal: Principal, exchange: str, covered: str, routed: str) -> MessagingPolicy | Refusal:
    return principal.authorizer.grant(Action.CONFIGURE, Space.TOPIC, covered, exchange, routed)


def _conclude(principal: Principal, name: str, target: Target, found: MessagingPolicy | Refusal) -> Refusal | None:
    if isinstance(found, MessagingPolicy):
        principal.granted(target, found.name)
        return None
    return (
        None
        if principal.waives(Action.CONFIGURE, name, found, target)
        else principal.refuse(Action.CONFIGURE, name, found, target)
    )
