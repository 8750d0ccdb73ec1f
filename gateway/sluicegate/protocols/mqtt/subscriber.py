"""Changing a client's subscriptions: in the table, then in the store, then at the broker.

One change is made at a time, and the client's later packets wait for it. The store comes before the broker, so that no
crash leaves the broker with a subscription whose rules are forgotten. The long parts of a change are
generators, which `pump` takes through their steps a turn at a time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from secrets import token_hex
from time import perf_counter

from sluicegate.dialects.subscriptions import share_name, split_rules
from sluicegate.enforcement import subscribing
from sluicegate.enforcement.subscriptions import MOST_SUBSCRIPTIONS, Subscription, Subscriptions
from sluicegate.enforcement.turns import TURN_SECONDS
from sluicegate.engine.decisions import Cause, Refusal, failed
from sluicegate.protocols.errors import Hangup
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.protocols.mqtt.context import Context
from sluicegate.protocols.mqtt.handshake import Agreement
from sluicegate.protocols.mqtt.operations import code_of, subscribe_of
from sluicegate.protocols.mqtt.packets import Suback, Subscribe
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Properties, Property
from sluicegate.resources.vocabulary import Action
from sluicegate.state.records import SessionRecord, StoreFailure

_BUDGET_SECONDS = 0.5  # for compiling the rules and running the queries of one packet
_OVER_BUDGET = failed(
    "the packet's rules and topic queries take too long to prepare; subscribe in several packets", Cause.OVER_QUOTA
)
_MANY_SUBSCRIPTIONS, _LAZY_SAVE_SECONDS = 256, 1.0  # past so many, bare filters are stored together, later
_RULE_PROPERTY = "filter"
_QOS_BITS, _RETAIN_HANDLING_BITS, _NO_RETAINED = 0x03, 0x30, 0x20
_BRIDGE_OPTIONS = 0x0C  # No Local, and Retain As Published


@dataclass(slots=True)
class _Change:
    request: Subscribe | None = None  # None if the gateway began it
    wanted: list[Subscription | Refusal] = field(default_factory=list)  # for each filter of a SUBSCRIBE
    before: dict[str, Subscription | None] = field(default_factory=dict)  # for each key that was changed
    awaited: dict[int, Subscribe] = field(default_factory=dict)  # sent to the broker, by packet identifier
    codes: dict[str, int] = field(default_factory=dict)  # the broker's answer for each target
    properties: Properties = NO_PROPERTIES  # of the broker's answer


class Subscriber:
    def __init__(self, context: Context, terms: Agreement, changed: Callable[[], None]) -> None:
        """`changed` is called whenever the table has."""
        self._context, self._changed = context, changed
        self.table = Subscriptions(context.principal.revision.dialect)
        will, offers = terms.asked.will, terms.offer.number
        self._can_tag = context.broker_v5 and bool(offers(Property.SUBSCRIPTION_IDS_AVAILABLE, 1))
        self._can_share, self.tagged = bool(offers(Property.SHARED_SUBSCRIPTIONS_AVAILABLE, 1)), terms.tagged
        self._keep_alive = terms.broker_keep_alive
        self._will_delay = will.properties.number(Property.WILL_DELAY, 0) if will else 0
        self._forced_options = _BRIDGE_OPTIONS if terms.asked.is_bridge else 0
        self._change: _Change | None = None
        self._steps: Iterator[None] | None = None  # what is to be done next for it, unless that is to wait
        self._is_unsaved = False
        self._stale = False  # the targets may not be what the revision in force would give
        self._ended_shares: tuple[str, ...] = ()
        self._owner = ""  # names this connection in the store, once it has a record there

    @property
    def is_busy(self) -> bool:
        return self._change is not None or self._stale

    @property
    def has_steps(self) -> bool:
        return self._steps is not None

    def resume(self, subscriptions: tuple[Subscription, ...]) -> None:
        for subscription in subscriptions:
            self.table.put(subscription.key, subscription)
        self._owner = token_hex(8)
        self._save()
        self.revise()

    def revise(self) -> None:
        # A change under way was judged by the revision before, and may not be in the table yet.
        self._stale = self.is_busy or bool(self.table.special)

    def end_share(self, name: str) -> None:
        if self.table.special:
            self._ended_shares += (name,)
            self._stale = True

    def leave(self, has_orphans: bool) -> None:
        """A record that does not explain all of the session's deliveries must not be resumed from."""
        context = self._context
        if has_orphans:
            context.host.sessions.forget(self._key())
            return
        if self._is_unsaved or (context.session_expiry and not self._owner):
            self._save()
        if self._owner:
            context.host.sessions.leave(self._key(), self._owner, context.session_expiry)

    def pump(self) -> bool:
        """Go on with the change under way, and then follow a reload. True if it stopped because its turn was up."""
        turn_ends = perf_counter() + TURN_SECONDS
        while steps := self._steps or self._follow_reload():
            if self._context.host.enforcer.turns.is_spent:
                self._steps = steps
                return True
            self._steps = None
            for _ in steps:
                if perf_counter() > turn_ends:
                    self._steps = steps
                    return True
        return False

    def request(self, packet: bytes) -> None:
        """Take the client's SUBSCRIBE or UNSUBSCRIBE."""
        request = Subscribe.parse(packet, self._context.client_v5, MOST_SUBSCRIPTIONS)
        self._change, self._context.unsettled = _Change(request), True
        self._steps = (self._unsubscribe if request.first == codec.UNSUBSCRIBE else self._subscribe)(
            self._change, request
        )

    def _follow_reload(self) -> Iterator[None] | None:
        if not self._stale or self._change:
            return None
        self._change, self._stale = _Change(), False
        return self._revise_all(self._change)

    def _revise_all(self, change: _Change) -> Iterator[None]:
        ended_shares, self._ended_shares = self._ended_shares, ()
        for old in [each for each in self.table if each.is_special]:
            is_ended = old.ended or old.subject.share in ended_shares
            new = None if is_ended else subscribing.revised(self._context.principal, old)
            if new is not old:
                change.before[old.key] = self.table.put(old.key, new)
                if new and len(new.targets) > len(old.targets) and (excess := self.table.excess()):
                    self._refuse(new, excess, Cause.OVER_QUOTA)
                    self.table.put(old.key, replace(new, targets=(), entries=frozenset()))
                self.table.retire(old if old.subject.query is None else replace(old, entries=frozenset()))
            yield
        if change.before:
            yield from self._tell_broker(change)
        else:
            self._change = None

    def _unsubscribe(self, change: _Change, request: Subscribe) -> Iterator[None]:
        for key in self._keys(request):
            if old := change.before.setdefault(key, self.table.put(key, None)):
                self.table.retire(old)
            yield
        yield from self._tell_broker(change)

    def _subscribe(self, change: _Change, request: Subscribe) -> Iterator[None]:
        rules, spent = [value for name, value in request.properties.user if name == _RULE_PROPERTY], 0.0
        for text, options in request.filters:
            started = perf_counter()
            change.wanted.append(judged := self._judge(request, rules, text, options, spent > _BUDGET_SECONDS))
            spent += perf_counter() - started if isinstance(judged, Refusal) or judged.is_special else 0
            yield
        yield from self._check_creation(change, 0)

    def answered(self, packet: bytes) -> None:
        """Take the broker's SUBACK or UNSUBACK."""
        answer, change = Suback.parse(packet, self._context.broker_v5), self._change
        sent = change.awaited.pop(answer.id, None) if change else None
        if change is None or sent is None:
            raise ProtocolError("an answer came to a subscription that was never made")
        codes = answer.codes or bytes(len(sent.filters))
        if len(codes) != len(sent.filters):
            raise ProtocolError("an answer has the wrong number of codes")
        change.codes.update(zip((target for target, _ in sent.filters), codes, strict=True))
        change.properties = answer.properties
        if not change.awaited:
            self._finish(change)

    def _judge(
        self, packet: Subscribe, rules: list[str], text: str, options: int, late: bool
    ) -> Subscription | Refusal:
        principal = self._context.principal
        request = subscribe_of(text, rules, self._can_share and principal.revision.dialect.has_mqtt_shares)
        if late and not isinstance(request, Refusal) and (request.rules or request.subject.query is not None):
            request = _OVER_BUDGET
        if isinstance(request, Refusal):
            return principal.refuse(Action.SUBSCRIBE, text, request)
        judged = subscribing.subscribe(principal, request, text)
        identifier = next(iter(packet.properties.identifiers), 0)
        options |= 0 if request.subject.share else self._forced_options
        return judged if isinstance(judged, Refusal) else replace(judged, options=options, identifier=identifier)

    def _check_creation(self, change: _Change, start: int) -> Iterator[None]:
        for position in range(start, len(change.wanted)):
            wanted = change.wanted[position]
            if isinstance(wanted, Refusal) or wanted.key in self.table.targets:
                continue
            if pending := subscribing.check_creation(self._context.principal, wanted):
                self._context.wait(pending, self._creation_known, change, position)
                return
        yield from self._enter(change)

    def _creation_known(self, change: _Change, position: int, refusal: Refusal | None) -> None:
        change.wanted[position] = refusal or change.wanted[position]
        self._steps = self._check_creation(change, position + 1)

    def _refuse(self, wanted: Subscription, reason: str, cause: Cause) -> Refusal:
        return self._context.principal.refuse(Action.SUBSCRIBE, wanted.key, failed(reason, cause))

    def _enter(self, change: _Change) -> Iterator[None]:
        for position, wanted in enumerate(change.wanted):
            if isinstance(wanted, Refusal):
                continue
            old = self.table.put(wanted.key, wanted)
            if excess := self.table.excess():
                self.table.put(wanted.key, old)
                change.wanted[position] = self._refuse(wanted, excess, Cause.OVER_QUOTA)
            else:
                change.before.setdefault(wanted.key, old)
            yield
        self._changed()
        if self._context.level == 3 and any(isinstance(wanted, Refusal) for wanted in change.wanted):
            self._answer_subscribe(change)  # which closes the connection, so the broker is told nothing
        if self._is_remembered(change):
            self._save(self._context.then(self._entered, change))
        else:
            yield from self._tell_broker(change)

    def _entered(self, change: _Change, failure: StoreFailure | None) -> None:
        if failure is None:
            self._steps = self._tell_broker(change)
            return
        for key, old in change.before.items():
            self.table.put(key, old)
        self._changed()
        self._save()
        reason = f"the session's state cannot be kept: {failure.reason}"
        change.wanted = [
            w if isinstance(w, Refusal) else self._refuse(w, reason, Cause.UNAVAILABLE) for w in change.wanted
        ]
        self._answer_subscribe(change)

    def _tell_broker(self, change: _Change) -> Iterator[None]:
        context, request, users = self._context, change.request, self.table.targets
        asked = request is not None and request.first == codec.SUBSCRIBE
        subscribe: dict[str, int] = {}  # targets, with their options
        if not self.tagged and self._needs_tags():
            self.tagged = True
            subscribe = {target: users[target][-1].options & ~_RETAIN_HANDLING_BITS | _NO_RETAINED for target in users}
        unsubscribe: dict[str, int] = {}
        for key, old in change.before.items():
            new = self.table.get(key)
            had = dict.fromkeys(old.targets if old else (key,) if request and not asked else ())
            unsubscribe |= {target: 0 for target in had if target not in users}
            subscribe |= {target: new.options for target in new.targets if asked or target not in had} if new else {}
            yield

        by_identifier: dict[int, list[tuple[str, int]]] = {}  # a SUBSCRIBE carries only one
        for target, options in subscribe.items():
            qos = max(user.options & _QOS_BITS for user in users[target])
            identifier = users[target][-1].tag(target) if self.tagged else users[target][-1].identifier
            by_identifier.setdefault(identifier, []).append((target, options & ~_QOS_BITS | qos))
            yield
        given = request.properties if request else NO_PROPERTIES
        passed_on = [pair for pair in given.user if pair[0] != _RULE_PROPERTY]
        packet_ids = self._free_packet_ids(request.id if request else 0)
        packets = [Subscribe(codec.UNSUBSCRIBE, next(packet_ids), [*unsubscribe.items()], given)] if unsubscribe else []
        if asked and packets:
            packets[0] = replace(packets[0], properties=NO_PROPERTIES)
        for identifier, filters in by_identifier.items():
            properties = given.replace({Property.SUBSCRIPTION_ID: identifier or None, Property.USER: passed_on})
            packets.append(Subscribe(codec.SUBSCRIBE, next(packet_ids), filters, properties))
            yield
        change.awaited = {packet.id: packet for packet in packets}
        for packet in packets:
            context.to_broker.append(packet.encode(context.broker_v5))
            yield
        self._changed()
        if not packets:
            self._finish(change)

    def _needs_tags(self) -> bool:
        table = self.table
        if not self._can_tag or not table.targets:
            return False
        if not self._context.client_v5:
            return True  # on an MQTT 5 link overlapping filters bring a copy each, where this client expects one in all
        return table.special > 0 and (self._context.session_expiry > 0 or max(len(table), len(table.targets)) > 1)

    def _free_packet_ids(self, preferred: int) -> Iterator[int]:
        """No more of the client's packets go on meanwhile, so any identifier that is not in flight is free."""
        flow = self._context.publishing
        if preferred:
            yield preferred
        for packet_id in chain(range(preferred + 1, 0x10000), range(1, preferred)):
            if packet_id not in flow.unacknowledged and packet_id not in flow.releasing:
                yield packet_id
        raise ProtocolError("every packet identifier is in use", Code.RECEIVE_MAXIMUM_EXCEEDED)

    def _finish(self, change: _Change) -> None:
        """Undo what the broker refused, store the result, and only then answer."""
        context, request, undone = self._context, change.request, False
        for key, old in change.before.items():
            current = self.table.get(key) or old
            codes = [change.codes.get(target, 0) for target in current.targets] if current else []
            if request and codes and min(codes) >= Code.UNSPECIFIED:
                self.table.put(key, old)
                undone = True
        self._changed()
        if self._owner and change.before and not self._is_remembered(change) and not self._is_unsaved:
            self._is_unsaved = True  # the record is to stay true, though the client need not wait for that
            context.set_timer("save", _LAZY_SAVE_SECONDS if len(self.table) > _MANY_SUBSCRIPTIONS else 0, self._save)
        if request and request.first == codec.SUBSCRIBE:
            if undone and self._is_remembered(change):
                self._save()
            self._answer_subscribe(change)
        elif self._is_remembered(change):
            self._save(context.then(self._answer_unsubscribe, change))
        else:
            self._answer_unsubscribe(change, None)

    def _answer_subscribe(self, change: _Change) -> None:
        context, request = self._context, change.request
        assert request is not None
        codes, reasons = [], []
        for wanted in change.wanted:
            if isinstance(wanted, Refusal):
                reasons.append(wanted.reason)
                codes.append(code_of(wanted))
                continue
            qos = wanted.options & _QOS_BITS
            code = min((change.codes.get(target, qos) for target in wanted.targets), default=qos)
            codes.append(code if code >= Code.UNSPECIFIED else min(code, qos))
        if context.level == 3 and max(codes) >= Code.UNSPECIFIED:
            raise Hangup("MQTT 3.1 has no way to refuse a subscription")
        properties = context.reason("; ".join(dict.fromkeys(reasons))) if reasons else change.properties
        context.to_client.append(context.for_client(Suback(codec.SUBACK, request.id, bytes(codes), properties)))
        self._change = None

    def _answer_unsubscribe(self, change: _Change, _failure: StoreFailure | None) -> None:
        # The store tries again by itself, and meanwhile the broker sends nothing for what the record still lists.
        if request := change.request:
            known = {key: Code.SUCCESS if old else Code.NO_SUBSCRIPTION for key, old in change.before.items()}
            codes = bytes(change.codes.get(key, known[key]) for key in self._keys(request))
            answer = Suback(codec.UNSUBACK, request.id, codes, change.properties)
            self._context.to_client.append(self._context.for_client(answer))
        self._change = None

    def _is_remembered(self, change: _Change) -> bool:
        """Whether the store must have the change before the broker does.

        Of a session that ends with its connection, it needs to know only the groups. A bare filter is safe without it.
        """
        if not self._context.session_expiry:
            return any(map(share_name, change.before))
        if len(self.table) <= _MANY_SUBSCRIPTIONS or not self._owner:
            return bool(change.before)
        return any(
            each and each.is_special for key, old in change.before.items() for each in (old, self.table.get(key))
        )

    def _save(self, done: Callable[[StoreFailure | None], None] = lambda _: None) -> None:
        context = self._context
        self._owner, self._is_unsaved = self._owner or token_hex(8), False
        tagged, stored = self.tagged or self._needs_tags(), tuple(each.stored() for each in self.table)
        record = SessionRecord(
            self._key(), self._owner, context.principal.login, context.session_expiry, tagged, stored
        )
        record = replace(record, keep_alive=self._keep_alive, will_delay=self._will_delay)
        context.host.sessions.save(record, done)

    def _key(self) -> str:
        return self._context.principal.login.broker_id or self._owner

    @staticmethod
    def _keys(request: Subscribe) -> list[str]:
        return [split_rules(text)[1] for text, _ in request.filters]
