"""Warnings that a resource's own patterns show."""

import re
from collections.abc import Iterator
from itertools import pairwise

from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.analysis.reasoning.population import name_pattern
from sluicegate.policy.criteria import criteria_patterns
from sluicegate.policy.matching import Wildcard
from sluicegate.policy.patterns import Pattern, Variable
from sluicegate.policy.policies import destination_syntax
from sluicegate.resources.clients import ClientCriteria, address_range
from sluicegate.resources.faults import FieldPath
from sluicegate.resources.manifests import Resource
from sluicegate.resources.policies import ConnectionPolicySpec, MessagingPolicySpec
from sluicegate.resources.values import Model
from sluicegate.resources.vocabulary import WRITING_ACTIONS, Space

_FOREIGN = re.compile(r"%[cu]|(?<!\$)(?:\$|\{+)(?:clientid|userid|username)\b\}*", re.IGNORECASE)
_PERCENT_ENCODED = re.compile(r"%C|%U|%c[0-9a-f]%")
# EMQX takes what follows these for a topic, or for the name of a queue or stream that topics feed.
_WRAPPERS = ("$queue/", "$q/", "$stream/", "$s/", "$delayed/", "$exclusive/")


def warnings(resource: Resource[Model]) -> Iterator[Finding]:
    spec = resource.spec
    texts: list[tuple[FieldPath, str]] = []
    if isinstance(spec, MessagingPolicySpec):
        texts += spec.destinations.items()
        texts += [(("except", position), text) for position, text in enumerate(spec.excepted)]
        for field, text in spec.destinations.items():
            pattern = Pattern(text, destination_syntax(spec.space))
            if breadth := _breadth(spec, pattern):
                yield Finding(Code.BROAD_WILDCARD, resource.fault(field, *breadth))
            if spec.space is Space.TOPIC and (wrapper := _wrapper_reached(pattern)):
                message = f"on EMQX, {wrapper} leads to the topics behind it, past their own policies and filters"
                hint = "grant only the topics that these clients may use without the prefix, under the same filters"
                yield Finding(Code.WRAPPED_TOPIC, resource.fault(field, message, hint))
    if isinstance(spec, MessagingPolicySpec | ConnectionPolicySpec):
        texts += [(("clients", "clientIDs", at), text) for at, text in enumerate(spec.clients.client_ids or ())]
    for path, text in texts:
        for found in _FOREIGN.finditer(text):
            if not _PERCENT_ENCODED.match(text, found.start()):
                variable = "ClientID" if "c" in found[0].lower() else "UserID"
                message = f"{found[0]} is plain text here, not ${{{variable}}}"
                yield Finding(Code.FOREIGN_VARIABLE, resource.fault(path, message, f"write ${{{variable}}}"))


def _wrapper_reached(pattern: Pattern) -> str | None:
    if not pattern.prefix:
        return None
    prefix = pattern.prefix + ("/" if pattern.tokens[1:] == (Wildcard.REST,) else "")
    reached = (
        each for each in _WRAPPERS if prefix.startswith(each) or (each.startswith(prefix) and not pattern.is_literal)
    )
    return next(reached, None)


def _breadth(spec: MessagingPolicySpec, pattern: Pattern) -> tuple[str, str] | None:
    tokens = pattern.tokens
    first = next((at for at, token in enumerate(tokens) if isinstance(token, Variable)), None)
    if first is not None:
        if Wildcard.ANY in tokens[:first]:
            message = f"the * before {tokens[first]} spans any levels, so it reaches into what other clients own"
            by_level = ", or use + for one level" if spec.space is Space.TOPIC else ""
            return message, f"put the variable before the *{by_level}"
        for token, after in pairwise(tokens):
            if isinstance(token, Variable) and after is Wildcard.ANY:
                return f"with a * straight after {token}, client 'a' reaches what 'ab' owns", "put a separator between"
    elif (
        pattern.has_wildcards
        and any(action in WRITING_ACTIONS for action in spec.actions)
        and _names_nobody(spec.clients)
    ):
        hint = "give each client its own part with a variable such as ${ClientID}, or name the senders in clients"
        return f"every client may write anywhere in {pattern.text}, in any other's name", hint
    return None


def _names_nobody(clients: ClientCriteria) -> bool:
    spans = map(address_range, clients.addresses or ())
    if clients.addresses and not any(int(high) - int(low) + 1 == 2**low.max_prefixlen for low, high in spans):
        return False
    return all(any(_takes_any(text) for text in texts) for _, texts, _ in criteria_patterns(clients))


def _takes_any(text: str) -> bool:
    pattern = name_pattern(text)
    return bool(pattern.variables) or pattern.tokens == (Wildcard.ANY,)
