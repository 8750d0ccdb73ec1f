"""The names that a policy matches for one client."""

from collections.abc import Sequence
from typing import NamedTuple

from sluicegate.analysis.reasoning.marks import has_wild_mark
from sluicegate.analysis.reasoning.names import Alphabet, AnyCase, Form, Region, forms
from sluicegate.analysis.reasoning.population import SINGLE_VALUED, variables_of
from sluicegate.dialects.base import BrokersOwn
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client
from sluicegate.policy.matching import Wildcard
from sluicegate.policy.patterns import Pattern, Variable
from sluicegate.policy.policies import MessagingPolicy
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, WRITING_ACTIONS, Action, Space

_Values = dict[Variable, Sequence[str | Wildcard]]


class Use(NamedTuple):
    """A policy as it stands for one client, to which it binds."""

    revision: Revision
    policy: MessagingPolicy
    client: Client
    exchange: str = TOPIC_EXCHANGE


def alphabet(revision: Revision, space: Space, filters: bool) -> Alphabet:
    if space is not Space.TOPIC:
        return Alphabet()
    return Alphabet(revision.dialect.refused + revision.dialect.separator_alias + ("" if filters else "+#"), filters)


def region(use: Use, action: Action, any_group: bool = False) -> Region:
    """`any_group` lets the destination be reached through a group or claim that the client is not known to have."""
    values = values_of(use)
    reach = {each: [Wildcard.LEVEL] for each in values if any_group and each not in SINGLE_VALUED}
    return _region(use, values | reach, _exceptions(use.policy.excepted, values) + _protected(use, action))


def plainest_name(use: Use) -> str:
    """The destination with an x for each wildcard, or "" if the client lacks a value."""
    form = next(forms(use.policy.destination, values_of(use)), ())
    return "".join(part if isinstance(part, str) else "x" for part in form)


def sure_region(use: Use, action: Action, beside: Use) -> Region | None:
    """Names that the policy matches for every client of a generic one's kind, among those that `beside` matches."""
    values = values_of(use)
    if not all(values.values()):
        return None
    own = [pattern for pattern in use.policy.excepted if not _is_shared(pattern, use, beside)]
    if any(variable not in SINGLE_VALUED for pattern in own for variable in pattern.variables):
        return None  # one more group could bring any name under the exception
    shared = _protected(beside, action)
    return _region(use, values, _exceptions(own, values) + tuple(f for f in _protected(use, action) if f not in shared))


def _is_shared(exception: Pattern, use: Use, beside: Use) -> bool:
    """Whether the other policy leaves out the same names, and fails to bind whenever this exception does."""
    if all(exception.tokens != other.tokens for other in beside.policy.excepted):
        return False
    return all(
        set(variable.values(use.client)) == set(variable.values(beside.client))
        and (
            variable in SINGLE_VALUED
            or variable in use.policy.destination.variables
            or variable not in beside.policy.destination.variables
        )
        for variable in exception.variables
    )


def _region(use: Use, values: _Values, exceptions: tuple[Form, ...]) -> Region:
    pattern = use.policy.destination
    return Region(tuple(forms(pattern, values)), exceptions, pattern.prefix.startswith("$"))


def values_of(use: Use) -> _Values:
    reserved = set(use.revision.dialect.reserved)
    return {
        variable: [
            value
            for value in dict.fromkeys(variable.values(use.client))
            if value and reserved.isdisjoint(value) and not has_wild_mark(value)
        ]
        for variable in variables_of(use.policy)
    }


def _exceptions(patterns: Sequence[Pattern], values: _Values) -> tuple[Form, ...]:
    return tuple(form for pattern in patterns for form in forms(pattern, values))


def _protected(use: Use, action: Action) -> tuple[Form, ...]:
    """The broker's and the gateway's own destinations, where the policy does not reach them."""
    brokers = tuple(map(_form_of, use.policy.unreached))
    if use.exchange != TOPIC_EXCHANGE or (action not in WRITING_ACTIONS and use.policy.reaches_own_destinations):
        return brokers
    return brokers + tuple(
        (name,) for space, name in sorted(use.revision.own_destinations) if space is use.policy.space
    )


def _form_of(own: BrokersOwn) -> Form:
    text = AnyCase(own.text) if own.any_case else own.text
    return (text, Wildcard.ANY) if own.is_prefix else (text,)
