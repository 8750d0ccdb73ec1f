"""From what each client needs to a few policies. Each lists its clients, so one that was not seen gains nothing."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sluicegate.analysis.suggest import wildcards
from sluicegate.analysis.suggest.needs import Need
from sluicegate.identity import Client
from sluicegate.importers.conversion import Object
from sluicegate.policy.templates import MOST_NAMES, Named, literal, shared_patterns
from sluicegate.resources.vocabulary import Action, Space

_CLIENT_ID = "${ClientID}"
_VARIABLES = {"userIDs": "${UserID}", "commonNames": "${CommonName}"}
_VARIABLE = re.compile(r"\$\{\w[^}]*\}")
_SEPARATOR = re.compile("[-_.:@]")
# What brokers and client libraries make up for a client that names no ID. It will not be seen again.
_MADE_UP_ID = re.compile(
    r"auto-[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}|mosq-[0-9A-Za-z]{18}|mqtt(js|x)_[0-9a-f]{8}|paho\d{10,}"
)


class _Subject(NamedTuple):
    """A client by the surest name that it has."""

    criterion: str  # "" for a client without any
    name: str
    virtual_host: str


class _Holders(NamedTuple):
    """What the clients of one policy have in common."""

    criterion: str
    virtual_host: str
    id_pattern: str = ""  # that ties the client ID of a verified client
    owner: str = ""  # the one verified client whose IDs are listed instead


def connection_policies(clients: Iterable[Client]) -> Iterator[tuple[str, Object]]:
    """Titles and specs."""
    names: dict[_Holders, set[str]] = defaultdict(set)
    for subject in map(_subject, clients):
        names[_Holders(subject.criterion, subject.virtual_host)].add(subject.name)
    titles = {"userIDs": "users", "commonNames": "certificates", "clientIDs": "client IDs", "": "anonymous"}
    for holders, members in sorted(names.items()):
        for criteria in _criteria(holders, members):
            yield titles[holders.criterion], {"clients": criteria}


def messaging_policies(needs: Sequence[tuple[Client, Need]], reserved: str) -> Iterator[tuple[str, Object]]:
    """Titles and specs, the broadest patterns first."""
    ties = _Ties(client for client, _ in needs)
    names = [Named(need[:2], pattern_of(need.space, need.name), ties.values(client, need)) for client, need in needs]
    patterns = _with_wildcards(needs, shared_patterns(names, reserved, wildcards.shape))

    members: dict[tuple[str, Space, str, _Holders], dict[Action, set[str]]] = defaultdict(lambda: defaultdict(set))
    for (client, need), pattern in zip(needs, patterns, strict=True):
        holders, name = ties.holders(client, _CLIENT_ID in pattern)
        members[pattern, need.space, need.exchange, holders][need.action].add(name)
    for key in sorted(members, key=lambda key: (-key[0].count("#"), -key[0].count("+"), key)):
        pattern, space, exchange, holders = key
        alike: dict[frozenset[str], list[str]] = defaultdict(list)
        for action in (action for action in Action if action in members[key]):
            alike[frozenset(members[key][action])].append(str(action))
        where = ({"exchange": literal(exchange)} if exchange else {}) | {space.value: pattern}
        for holding, actions in alike.items():
            title = f"{' '.join(actions)} {exchange} {_VARIABLE.sub('own', pattern)}".replace("#", "all")
            for criteria in _criteria(holders, holding):
                yield title, where | {"actions": actions, "clients": criteria}


def _subject(client: Client) -> _Subject:
    lasting_id = "" if _MADE_UP_ID.fullmatch(client.id) else client.id
    names = ("userIDs", client.user), ("commonNames", client.common_name), ("clientIDs", lasting_id)
    criterion, name = next((each for each in names if each[1]), ("", ""))
    return _Subject(criterion, name, client.virtual_host)


def pattern_of(space: Space, name: str) -> str:
    if space is not Space.TOPIC:
        return literal(name)
    # No pattern can spell a level that is `%c` or `%u`, or the empty routing key.
    return "/".join("+" if level in ("%c", "%u") else level for level in literal(name).split("/")) or "+"


def _with_wildcards(needs: Sequence[tuple[Client, Need]], patterns: Sequence[str]) -> list[str]:
    """Clients are taken together only where a variable keeps each to names of its own."""
    keys: list[tuple[Space, Hashable]] = [
        (need.space, (need.action, need.exchange, None if _VARIABLE.search(pattern) else _subject(client)))
        for (client, need), pattern in zip(needs, patterns, strict=True)
    ]
    groups: dict[tuple[Space, Hashable], set[str]] = defaultdict(set)
    for key, pattern in zip(keys, patterns, strict=True):
        groups[key].add(pattern)
    widened = {
        key: (wildcards.for_topics if key[0] is Space.TOPIC else wildcards.for_names)(group)
        for key, group in groups.items()
    }
    return [widened[key][pattern] for key, pattern in zip(keys, patterns, strict=True)]


def _criteria(holders: _Holders, members: Iterable[str]) -> Iterator[Object]:
    common: Object = {"virtualHosts": [literal(holders.virtual_host)]} if holders.virtual_host else {}
    if holders.id_pattern:
        common["clientIDs"] = [holders.id_pattern]
    if not holders.criterion:
        yield common | {"anonymous": True}
        return
    listed, names = holders.criterion, [literal(name) for name in sorted(members)]
    if holders.owner:
        listed, common = "clientIDs", common | {holders.criterion: [literal(holders.owner)]}
    for start in range(0, len(names), MOST_NAMES):
        yield {listed: names[start : start + MOST_NAMES]} | common


class _Ties:
    """A client picks its own ID. So a policy with `${ClientID}` must say which IDs each verified client may pick."""

    def __init__(self, clients: Iterable[Client]) -> None:
        self._ids: dict[_Subject, set[str]] = defaultdict(set)
        for client in clients:
            self._ids[_subject(client)].add(client.id)
        names = {subject.name for subject in self._ids if subject.criterion in _VARIABLES}
        self._stems = {name[: found.end()] for name in names for found in _SEPARATOR.finditer(name)}

    def values(self, client: Client, need: Need) -> list[tuple[str, str]]:
        """The variables that may stand in the name, the surest first."""
        subject = _subject(client)
        values = [("${UserID}", client.user), ("${CommonName}", client.common_name)]
        if subject.criterion not in _VARIABLES or len(self._ids[subject]) > 1 or self._id_pattern(subject, client):
            values.append((_CLIENT_ID, client.id))
        values += (("${GroupID}", group) for group in client.groups)
        claims = (name for name in client.claims if "}" not in name)
        values += ((f"${{Claim.{name}}}", value) for name in claims for value in client.claim_values(name))
        return [(variable, value) for variable, value in values if value and value in need.name]

    def holders(self, client: Client, uses_id: bool) -> tuple[_Holders, str]:
        """With the name by which the policy lists the client."""
        subject = _subject(client)
        holders = _Holders(subject.criterion, subject.virtual_host)
        if not uses_id or subject.criterion == "clientIDs":
            return holders, subject.name
        if id_pattern := self._id_pattern(subject, client):
            return holders._replace(id_pattern=id_pattern), subject.name
        return holders._replace(owner=subject.name), client.id

    def _id_pattern(self, subject: _Subject, client: Client) -> str:
        if not subject.criterion or _MADE_UP_ID.fullmatch(client.id):
            return "*"
        stem = client.id[: len(subject.name) + 1]
        # `van-*` would let the user `van` take the IDs of a user `van-1`.
        if stem[:-1] == subject.name and _SEPARATOR.fullmatch(stem[-1]) and stem not in self._stems:
            return f"{_VARIABLES[subject.criterion]}{stem[-1]}*"
        return ""
