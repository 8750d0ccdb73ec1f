"""The policies for the users that an ACL file names: one for each line, or as few as say the same."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sluicegate.dialects.base import Dialect
from sluicegate.dialects.subscriptions import has_wildcards
from sluicegate.importers.conversion import Conversion, Object
from sluicegate.importers.mosquitto_acl import ACCESS, VARIABLE, Rule
from sluicegate.policy.overlap import overlap
from sluicegate.policy.patterns import Pattern, Syntax
from sluicegate.policy.templates import MOST_NAMES, Named, literal, shared_patterns
from sluicegate.resources.endpoint import Notifications

_USER = "${UserID}"
_OWN_TOPIC = Notifications().topic
_ACCESS_NAMES = {actions: access for access, actions in ACCESS.items()}
_MOST_BROAD_LINES = 64  # of one user, that are compared with its others


class _Grant(NamedTuple):
    action: str
    topic: str
    exceptions: tuple[str, ...]


class UserGrants:
    def __init__(self, conversion: Conversion, generalize: bool) -> None:
        self._conversion, self._generalize = conversion, generalize
        self._lines: dict[str, dict[_Grant, int]] = defaultdict(dict)  # of each user's grants

    def add(self, rule: Rule, topic: str, exceptions: Sequence[str], users: Iterable[str]) -> list[str | None]:
        """The names of the policies made for it, unless they wait for `generalized`."""
        users = list(dict.fromkeys(users))
        if not self._generalize:
            title = f"{rule.access} {VARIABLE.sub('own', rule.topic)}"
            return list(self._policies(title, [topic, *exceptions], ACCESS[rule.access], users, rule.line))
        for user in users:
            for action in ACCESS[rule.access]:
                self._lines[user].setdefault(_Grant(action, topic, tuple(exceptions)), rule.line)
        return []

    def generalized(self) -> Iterator[str | None]:
        """Each policy lists its users, so one that the file does not name gains nothing."""
        needed = [(user, grant) for user, grants in self._lines.items() for grant in _needed(list(grants))]
        # A name that begins with `$` is matched only by a `$` that is written out.
        names = [
            Named(None, "\n".join((grant.topic, *grant.exceptions)), [] if user[0] == "$" else [(_USER, user)])
            for user, grant in needed
        ]
        holders: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
        lines: dict[str, int] = {}
        for (user, grant), text in zip(needed, shared_patterns(names, Dialect.reserved), strict=True):
            holders[text][grant.action][user] = None
            lines.setdefault(text, self._lines[user][grant])
        for text, by_action in holders.items():
            alike: dict[frozenset[str], list[str]] = defaultdict(list)
            for action in sorted(by_action):
                alike[frozenset(by_action[action])].append(action)
            patterns = text.split("\n")
            for actions in alike.values():
                subject = patterns[0].replace(_USER, "own").replace("${ClientID}", "own")
                title = f"{_ACCESS_NAMES[tuple(actions)]} {subject}"
                yield from self._policies(title, patterns, actions, list(by_action[actions[0]]), lines[text])

    def _policies(
        self, title: str, patterns: Sequence[str], actions: Sequence[str], users: Sequence[str], line: int
    ) -> Iterator[str | None]:
        """`patterns` are the topic and its exceptions."""
        who = users[0] if len(users) == 1 else "users"
        spec: Object = {"topic": patterns[0]} | ({"except": list(patterns[1:])} if patterns[1:] else {})
        for start in range(0, len(users), MOST_NAMES):
            clients = {"userIDs": [literal(user) for user in users[start : start + MOST_NAMES]]}
            yield self._conversion.add(
                "MessagingPolicy", f"{who} {title}", spec | {"actions": list(actions), "clients": clients}, line
            )


def _needed(grants: Sequence[_Grant]) -> Iterator[_Grant]:
    """Leaves out what another line of the same user covers."""
    wild = [grant for grant in grants if "${" not in grant.topic and has_wildcards(grant.topic)][:_MOST_BROAD_LINES]
    for grant in grants:
        # A wildcard reaches neither the gateway's own topic nor every name with a `$`.
        rivals = () if "$" in grant.topic or grant.topic == _OWN_TOPIC else wild
        if not any(other.topic != grant.topic and _covers(other, grant) for other in rivals):
            yield grant


def _covers(broad: _Grant, narrow: _Grant) -> bool:
    if broad.action != narrow.action or not Pattern(broad.topic, Syntax.TOPIC).matches(narrow.topic):
        return False
    tokens = Pattern(narrow.topic, Syntax.TOPIC).tokens
    more = (each for each in broad.exceptions if each not in narrow.exceptions)
    return not any("${" in each or overlap(Pattern(each, Syntax.TOPIC).tokens, tokens) for each in more)
