"""One client's records in the access log, and the spans of its messages. Only an endpoint with a log has these."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sluicegate.enforcement.access_log import Access, AccessLog, Span, Tally, members
from sluicegate.enforcement.operations import Target
from sluicegate.engine.claims import claims_in_use
from sluicegate.engine.decisions import Decision, Outcome, Refusal
from sluicegate.engine.revision import Revision, stage_of
from sluicegate.identity import Client
from sluicegate.resources.vocabulary import MANAGING_ACTIONS, TOPIC_EXCHANGE, Action, Space

# W3C Trace Context, with the sampled flag set. A later version may have more fields.
_SAMPLED = re.compile(
    r"(?!ff|00.{54})[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f][13579bdf](?:-.*)?"
)
_LONGEST_TRACE_STATE = 512


@dataclass(frozen=True, slots=True)
class RouteLog:
    """What a route keeps, so that its messages are recorded without being described again."""

    target: Target
    policy: str
    usual: Access  # of a message that passes with nothing waived


class ClientLog:
    __slots__ = ("_client", "_log", "_revision", "_traced", "_who", "_will", "waiver")

    def __init__(self, log: AccessLog, revision: Revision, client: Client, earlier: "ClientLog | None") -> None:
        self._log, self._revision, self._client = log, revision, client
        self._who = b""
        self._traced: tuple[Action, re.Match[str], str, int] | None = None  # the message that is being judged
        self.waiver: Refusal | None = earlier.waiver if earlier else None  # the first for the request in hand
        self._will: Access | None = earlier._will if earlier else None

    def record(self, target: Target, policy: str = "", refusal: Refusal | None = None) -> None:
        """A request that is no message. If it passes, it bears what was waived for it."""
        self._log.add(self._access(target, policy, refusal or self.waiver, passes=refusal is None))
        if refusal is None:
            self.waiver = None

    def logged_in(self, target: Target, policy: str) -> None:
        self.record(target, policy)
        if self._will:
            self._log.add(self._will)
            self._will = None

    def will_passed(self, topic: str, decision: Decision) -> None:
        """It is recorded with the login, and not when a reload judges it again."""
        target = Target(Action.PUBLISH, Space.TOPIC, topic, mark="will")
        self._will = self._access(target, decision.policy_name, self.waiver, passes=True)

    def waive(self, target: Target, refusal: Refusal) -> None:
        # These may be part of another request, which has its own record.
        if target.action in MANAGING_ACTIONS or target.space is Space.SUBSCRIPTION:
            self._log.add(self._access(target, "", refusal, passes=True))
        else:
            self.waiver = self.waiver or refusal

    def granted(self, target: Target, policy: str) -> None:
        self._log.add(self._access(target, policy, None, passes=True))

    # Messages

    def route(self, target: Target, decision: Decision) -> RouteLog:
        policy = decision.policy_name
        return RouteLog(target, policy, self._access(target, policy, None, passes=True, is_message=True))

    def tally(self, route: RouteLog, decision: Decision) -> Tally | None:
        """What counts a route's messages on the fast path. None if each must be looked at for its trace."""
        return None if self._log.export_span else Tally(self._log, route.usual, decision.hits)

    def begin(self, action: Action, properties: Mapping[str, str]) -> None:
        """A message is about to be judged."""
        self.waiver = self._traced = None
        if self._log.export_span and (parent := _SAMPLED.fullmatch(properties.get("traceparent", ""))):
            state = properties.get("tracestate", "")
            self._traced = action, parent, state if len(state) <= _LONGEST_TRACE_STATE else "", time.time_ns()

    @property
    def in_hand(self) -> Any:
        """What is known of the message that is being judged, for one that has to wait for a filter."""
        return self.waiver, self._traced

    @in_hand.setter
    def in_hand(self, known: Any) -> None:
        self.waiver, self._traced = known

    def passed(self, route: RouteLog) -> Access:
        """The message has passed. Returns what to `add` once it has been handed on."""
        access = route.usual
        if waiver := self.waiver:
            access, self.waiver = self._access(route.target, route.policy, waiver, passes=True, is_message=True), None
        if self._traced:
            self._end_span(route.target, access)
        return access

    def stopped(self, target: Target, refusal: Refusal) -> Access:
        """The message does not pass. Returns what to `add` once that is final."""
        access = self._access(target, "", refusal, passes=False, is_message=True)
        self._end_span(target, access)
        return access

    def add(self, access: Access) -> None:
        self._log.add(access)

    def _end_span(self, target: Target, access: Access) -> None:
        if self._traced and self._traced[0] == target.action and self._log.export_span:
            _, parent, state, began = self._traced
            self._traced = None
            self._log.export_span(Span(parent, state, began, time.time_ns(), access))

    def _access(
        self, target: Target, policy: str, refusal: Refusal | None, passes: bool, is_message: bool = False
    ) -> Access:
        fields: dict[str, object] = {
            "endpoint": self._revision.name,
            "revision": self._revision.id,
            "action": target.action,
            "stage": is_message and stage_of(Action(target.action)).lower(),
            target.space: target.name,
            "exchange": target.exchange != TOPIC_EXCHANGE and target.exchange,
            target.mark: bool(target.mark),
            "outcome": refusal.outcome if refusal and not passes else Outcome.FORWARDED,
            "policy": policy,
        }
        if refusal:
            fields.update(audited=passes, policy=refusal.policy or policy, filter=refusal.filter, reason=refusal.reason)
        empty_key = b',"topic":""' if fields["exchange"] and not target.name else b""
        return members(fields) + empty_key, self._who or self._describe_client()

    def _describe_client(self) -> bytes:
        client = self._client
        self._who = members(
            {
                "client": client.id,
                "user": client.user,
                "groups": list(dict.fromkeys(client.groups)),
                "commonName": client.common_name,
                "subjectAltNames": client.alt_names,
                "fingerprint": client.fingerprint,
                "claims": claims_in_use(self._revision, client),
                "virtualHost": client.virtual_host,
                "origin": client.foreign_origin,
                "address": str(client.address or ""),
                "protocol": client.protocol,
                "listener": client.listener,
            }
        )
        return self._who
