"""What the clients of one endpoint were seen to do, less what its policies already grant."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sluicegate.analysis.replay import REPLY_TO_REFUSED, Replay, subscription_of
from sluicegate.analysis.traffic import Asked, Identity, Record
from sluicegate.cache import Cache
from sluicegate.dialects.subscriptions import QUERY_PREFIX, filter_matches, has_wildcards
from sluicegate.enforcement.operations import Subscribe
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.engine.revision import Revision
from sluicegate.resources.vocabulary import Action, Space

_MOST_REQUESTS = 200_000  # that are remembered as needing nothing
_MOST_FILTERS = 64  # of one client, that its deliveries are compared with
_CONNECT = Asked("Connect", None, "", "", False)


class Need(NamedTuple):
    action: Action
    space: Space
    name: str
    exchange: str = ""


class Needs:
    def __init__(self, base: Revision | None) -> None:
        self._base = Replay(base) if base else None
        self.requests: dict[Identity, dict[Asked, None]] = {}  # each of which lacks a grant
        self.unadmitted: dict[Identity, None] = {}
        self._filters: dict[Identity, list[Need]] = defaultdict(list)
        self._met: Cache[tuple[Identity, Asked], None] = Cache(_MOST_REQUESTS)
        self.narrows = False  # the gateway accepted a subscription that no policy covered
        self.has_unknown_replies = False
        self._names_policies = False
        self._refused: dict[tuple[Identity, Asked], None] = {}
        self._passed: set[str] = set()  # the destinations of messages

    def take(self, record: Record) -> None:
        who, asked, fields = record.who, record.asked, record.fields
        if self._base is None:
            who = who._replace(address="")  # no suggested policy goes by it
        if record.outcome != Outcome.FORWARDED:
            if asked.is_message and str(fields.get("reason")).startswith("no policy grants"):
                self._refused[who, asked] = None
            return
        is_explained = "policy" in fields or "audited" in fields
        self._names_policies |= is_explained
        self.has_unknown_replies |= str(fields.get("reason")).startswith(REPLY_TO_REFUSED)
        if asked.is_message:
            self._passed.add(asked.name)
        elif self._names_policies and not is_explained and _is_to_topics(asked):
            # That is Narrow's doing. Its deliveries show which topics the client needs, which may be far fewer.
            self.narrows, asked = True, _CONNECT
        self._require(who, asked)

    def refused(self) -> Iterator[tuple[Identity, Asked]]:
        """Messages that the policies denied, on destinations where they allowed none."""
        return (each for each in self._refused if each[1].name not in self._passed)

    def _require(self, who: Identity, asked: Asked) -> None:
        if asked in self.requests.get(who, ()) or (who, asked) in self._met:
            return
        if who not in self.unadmitted and (self._base is None or self._base.login(who)[1]):
            self.unadmitted[who] = None
            self.requests.setdefault(who, {})[_CONNECT] = None
        if not (lacking := self._lacking(who, asked)):
            self._met.put((who, asked), None)
            return
        self.requests.setdefault(who, {})[asked] = None
        first = lacking[0]
        if first.action is Action.SUBSCRIBE and has_wildcards(first.name) and len(self._filters[who]) < _MOST_FILTERS:
            self._filters[who].append(first)

    def __iter__(self) -> Iterator[tuple[Identity, Need]]:
        for who, requests in self.requests.items():
            for need in dict.fromkeys(need for asked in requests for need in self._lacking(who, asked)):
                yield who, need

    def _lacking(self, who: Identity, asked: Asked) -> list[Need]:
        needs = [need for need in self._needs(asked) if not self._is_granted(who, need)]
        if needs and asked.action == "Subscribe" and not has_wildcards(needs[0].name) and len(needs) == 1:
            topic = needs[0]
            filters = (each.name for each in self._filters.get(who, ()) if each.exchange == topic.exchange)
            if (
                topic.space is Space.TOPIC
                and asked.is_message
                and any(filter_matches(each, topic.name) for each in filters)
            ):
                return []  # the grant of the subscription takes it in
        # Whoever comes first creates a shared subscription, so each new member needs Control too.
        joined = [need for need in needs if (need.action, need.space) == (Action.RECEIVE, Space.SUBSCRIPTION)]
        return needs + [need._replace(action=Action.CONTROL) for need in joined]

    def _needs(self, asked: Asked) -> Iterator[Need]:
        if asked.space is None:
            return
        subscription = subscription_of(asked)
        if subscription is None:
            yield Need(Action(asked.action), asked.space, asked.name, asked.exchange)
        elif isinstance(subscription, Subscribe) and subscription.subject.query is None:
            subject = subscription.subject
            yield Need(subject.action, subject.space, subject.name, asked.exchange)
            if subject.share is not None:
                yield Need(Action.RECEIVE, Space.SUBSCRIPTION, subject.share)

    def _is_granted(self, who: Identity, need: Need) -> bool:
        if self._base is None:
            return False
        authorizer = self._base.login(who)[0].principal.authorizer
        return not isinstance(authorizer.grant(need.action, need.space, need.name), Refusal)


def _is_to_topics(asked: Asked) -> bool:
    return asked.action == Action.SUBSCRIBE and asked.space is Space.TOPIC and not asked.name.startswith(QUERY_PREFIX)
