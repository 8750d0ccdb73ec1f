"""Judging kept letters again, and publishing those that now pass.

A letter is forgotten only after the broker has accepted its message, so a replay that is killed loses none. Replays
take turns, through a lease in the store, so two of them never hold the same letter.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from sluicegate.dialects.base import Destination
from sluicegate.enforcement import admission
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.enforcer import Enforcer, Principal
from sluicegate.enforcement.operations import Envelope
from sluicegate.enforcement.publishing import Publisher
from sluicegate.engine.decisions import Refusal
from sluicegate.net.broker_errors import BrokerError, BrokerRefusal, NotSent
from sluicegate.net.plugins import Plugins
from sluicegate.protocols.pool import OwnPublisher
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Protocol, Space, Stage
from sluicegate.state.lease import Lease
from sluicegate.state.letter_format import Original, Summary
from sluicegate.state.letters import Letters, Selection, batches
from sluicegate.tasks import in_turns

MOST_REPEATED = 25  # letters that have been published and are not yet forgotten, if the gateway is killed
_WAIT_SECONDS = 0.25

Report = Callable[[dict[str, object]], Awaitable[None]]

log = logging.getLogger("sluicegate")


@dataclass(slots=True)
class _Message:
    destination: Destination
    envelope: Envelope
    expiry: int
    protocol: str
    record: Callable[[], None]  # counts and logs it as its publisher's, once the broker has it


@dataclass(slots=True)
class Tally:
    replayed: int = 0
    kept: int = 0


class Replayer:
    def __init__(self, enforcer: Enforcer, publisher: OwnPublisher, letters: Letters, plugins: Plugins) -> None:
        self._enforcer, self._publisher, self._letters, self._plugins = enforcer, publisher, letters, plugins
        self._sending, self._is_stopping = asyncio.Lock(), False

    async def stop(self) -> None:
        """Return once all that has been published is forgotten."""
        self._is_stopping = True
        async with self._sending:
            pass

    async def replay(self, selection: Selection, dry_run: bool, report: Report) -> Tally:
        """`report` is told of progress, and why each letter stays. Raises StoreError and UnknownLetter."""
        names, tally = await self._letters.select(selection), Tally()
        lease = None if dry_run else Lease(self._letters.database, "replay")
        try:
            while lease and not await lease.acquire():
                await report({"waiting": True})
                await asyncio.sleep(_WAIT_SECONDS)
            await self._replay(names, selection, lease, tally, report)
        finally:
            if lease:
                await lease.release()
                log.info("dead letters replayed", extra={"fields": {"replayed": tally.replayed, "kept": tally.kept}})
        return tally

    async def _replay(
        self, names: list[str], selection: Selection, lease: Lease | None, tally: Tally, report: Report
    ) -> None:
        letters, sizes, interruption = self._letters, await self._letters.sizes(), ""
        async for page in letters.summaries(names, selection):
            for batch in batches(page, sizes, MOST_REPEATED):
                stays: dict[str, str] = {}
                passed: list[str] = []
                if not interruption:
                    async with self._sending:
                        interruption = await self._send({name: page[name] for name in batch}, lease, passed, stays)
                        tally.replayed += len(passed)
                        if lease:
                            await letters.forget(passed, sizes)
                if interruption:
                    stays = dict.fromkeys((name for name in batch if name not in passed), interruption) | stays
                tally.kept += len(stays)
                await report({"stays": stays, "done": tally.replayed + tally.kept, "of": len(names)})

    async def _send(
        self, batch: dict[str, Summary], lease: Lease | None, passed: list[str], stays: dict[str, str]
    ) -> str:
        """Fills `passed` and `stays`, and returns why the replay cannot go on, or "". No lease, no sending."""
        # One at a time, which keeps their order whatever the broker does with each.
        async for name, original in in_turns((await self._letters.originals(batch)).items()):
            message = self._judge(batch[name], original, None)
            while isinstance(message, Asking):
                assert message.question
                message.question.answer(await self._plugins.outcome(message.question))
                message = self._judge(batch[name], original, message)
            if self._is_stopping:
                return "the gateway is shutting down"
            if lease and not lease.is_held:
                return "the state store is too slow to keep other replays out"
            if isinstance(message, str):
                stays[name] = message
                continue
            try:
                if lease:
                    await self._publisher.publish(
                        message.destination, message.envelope, message.expiry, message.protocol
                    )
                    message.record()
            except (BrokerRefusal, NotSent) as refused:
                stays[name] = refused.refusal.reason
            except BrokerError as error:
                return f"the broker is unavailable: {error}"
            else:
                passed.append(name)
        return ""

    def _judge(self, summary: Summary, original: Original | None, asking: Asking | None) -> _Message | Asking | str:
        """The message as it may now be published, or why its letter stays."""
        if summary.stage is not Stage.PUBLISH:
            return "it was stopped on delivery, so the broker has had it already"
        if original is None or (login := original.publisher) is None:
            return "it is damaged"
        if original.space is None:
            return "it was sent to a temporary destination"
        lifetime = math.ceil(summary.time + original.expiry - time.time()) if original.expiry else 0
        if original.expiry and lifetime <= 0:
            return "its message has expired"
        principal = Principal(self._enforcer, login)
        if objection := admission.objection(principal):
            return objection.reason
        if principal.client.virtual_host not in ("", "/"):
            return "it was sent in another virtual host than the gateway's own"
        destination = Destination(original.space, summary.destination, exchange=original.exchange)
        is_usual, links = original.exchange == TOPIC_EXCHANGE, principal.revision.spec.broker.links
        if not is_usual and Protocol.AMQP not in links:
            return f"it was sent to the exchange {original.exchange}, which the gateway reaches only by broker.amqp"
        protocol = login.peer.protocol if is_usual else Protocol.AMQP
        envelope = _envelope_of(summary, original, is_spoken=protocol == login.peer.protocol and protocol in links)
        publisher = Publisher(principal)
        route = publisher.route(None, destination)
        if isinstance(verdict := publisher.judge_stored(route, envelope, asking), Asking):
            return verdict
        if isinstance(verdict, Refusal):
            return verdict.reason
        # At QoS 0 the broker could refuse it without a word.
        envelope = replace(envelope, content=verdict.content, qos=max(envelope.qos, 1))
        expiry = min(filter(None, (lifetime, verdict.time_to_live)), default=0)
        return _Message(destination, envelope, expiry, protocol, partial(publisher.forwarded, route))


def _envelope_of(summary: Summary, original: Original, is_spoken: bool) -> Envelope:
    """`is_spoken` says that it will go out by the protocol that it came by."""
    pairs, queue = original.properties, original.reply_queue
    return Envelope(
        original.content,
        original.content_type,
        dict(reversed(pairs)),
        original.qos,
        summary.retain,
        pairs,
        original.correlation,
        reply_to=[Destination(Space.QUEUE, queue)] if queue else original.reply_to,
        encoded=original.encoded if is_spoken else b"",
    )
