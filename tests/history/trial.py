"""One run: a cast of clients sends a number of messages while faults strike, and then the record is judged."""

import asyncio
import contextlib
import random
import time
from dataclasses import dataclass, field

import uvloop

from history import amqp_clients
from history.judge import judge
from history.mqtt_clients import Publisher, Subscriber
from history.site import Fault, Site
from history.stomp_clients import Consumer, Producer
from history.traffic import QUEUE_MIX, TOPIC_MIX, Inbox, Outgoing, Pace
from support import mosquitto
from support.mqtt_packets import V5, V311
from support.processes import PATIENCE

_TICK_SECONDS = 0.01
_SLOW_SECONDS = 0.02
_BULKY = 30_000  # bytes, so that what waits for a slow consumer is more than the sockets hold

# Name: version, QoS, window.
_PUBLISHERS = {
    "new-1": (V5, 1, 50),
    "new-2": (V5, 2, 50),
    "old-1": (V311, 1, 100),
    "old-2": (V311, 2, 50),
    "slow-1": (V5, 1, 10),
    "slow-2": (V311, 2, 10),
}
# Name: version, QoS, window, whether it has a rule, and whom it hears.
_SUBSCRIBERS = {
    "new": (V5, 2, 1024, False, ["new-1", "old-2"]),
    "old": (V311, 2, None, False, ["new-2", "old-1"]),
    "new-ruled": (V5, 2, 1024, True, ["new-2", "slow-1"]),
    "old-ruled": (V311, 1, None, True, ["old-2", "slow-2"]),
    "narrow": (V5, 1, 1, False, ["slow-1"]),
    "narrow-ruled": (V5, 2, 3, True, ["slow-2"]),
}


@dataclass
class Report:
    sent: int = 0
    arrived: dict = field(default_factory=dict)
    """How many at each receiver."""
    logins: int = 0
    seconds: float = 0
    memory: list = field(default_factory=list)
    """After each fault that the last gateway process lived through: messages sent so far, and its resident KiB."""
    violations: dict = field(default_factory=dict)
    """(kind, where): the messages' numbers, or other details."""

    @property
    def kinds(self):
        return {kind for kind, _ in self.violations}

    def summary(self):
        lines = (f"{kind}, {where}: {len(all_)}, first {all_[:5]}" for (kind, where), all_ in self.violations.items())
        return "\n".join(lines)


def shuffled(counts, seed):
    """A list of faults from {fault: how many}."""
    faults = [fault for fault, count in counts.items() for _ in range(count)]
    random.Random(f"{seed} faults").shuffle(faults)
    return faults


def run(folder, *, seed, messages, faults, queues=False, guarded=True, bugs=(), workers=1):
    """`queues` adds ActiveMQ and its STOMP clients, and as "AMQP" it runs only RabbitMQ's.

    Without `guarded`, plain relays stand in for the gateway.
    """

    async def main():
        pace = Pace()
        site = Site(folder, pace, seed, queues=queues, guarded=guarded, bugs=bugs, workers=workers)
        async with contextlib.AsyncExitStack() as cleanup:
            await site.open(cleanup)
            return await _Trial(site, pace, seed, queues).run(messages, faults)

    return uvloop.run(main())


class _Stalled(Exception):
    pass


class _Trial:
    def __init__(self, site, pace, seed, queues):
        self._site, self._pace, self._chance = site, pace, random.Random(f"{seed} moments")
        self._guarded, self._report = site.gateway is not None, Report()
        self._senders, self._receivers = [], []
        self._streams = []  # inbox, outgoing, and the promises between them
        if queues != "AMQP":
            self._cast_mqtt(site.port("MQTT"), seed)
        if queues == "AMQP":
            self._cast_queue(amqp_clients.Producer, amqp_clients.Consumer, (False, True), site.port("AMQP"), seed)
        elif queues:
            self._cast_queue(Producer, Consumer, ("client-individual", "client"), site.port("STOMP"), seed)
            if self._guarded:
                self._cast_slow_consumer(seed)

    def _cast_mqtt(self, port, seed):
        publishers = {
            name: Publisher(Outgoing(name, TOPIC_MIX, self._pace, seed), port, *terms)
            for name, terms in _PUBLISHERS.items()
        }
        self._senders += publishers.values()
        for name, (version, qos, window, ruled, heard) in _SUBSCRIBERS.items():
            sources = [publishers[source] for source in heard]
            inbox = Inbox(name, [source.outgoing for source in sources], ruled=ruled and self._guarded)
            self._receivers.append(Subscriber(inbox, port, version, qos, window))
            self._receivers[-1].pause = _SLOW_SECONDS if name == "old-ruled" else 0
            # An older Mosquitto reorders a backlog that is longer than the window.
            ordered = window in (None, 1024) or mosquitto.version() >= (2, 0, 20)
            self._streams += [(inbox, s.outgoing, {"once": min(qos, s.qos) == 2, "ordered": ordered}) for s in sources]
        inbox = Inbox("undertaker", [publisher.outgoing for publisher in publishers.values()], dead_letters=True)
        self._receivers.append(Subscriber(inbox, port, V5, 1))
        self._streams += [(inbox, outgoing, {"once": False, "ordered": False}) for outgoing in inbox.senders.values()]

    def _cast_queue(self, producer, consumer, ack_modes, port, seed):
        outgoing = Outgoing("jobs", QUEUE_MIX, self._pace, seed)
        inbox = Inbox("workers", [outgoing])
        self._senders.append(producer(outgoing, port, window=20))
        self._receivers.append(consumer("one-by-one", inbox, port, ack_modes[0], window=5))
        self._receivers.append(consumer("in-batches", inbox, port, ack_modes[1], window=50))
        self._streams.append((inbox, outgoing, {"once": False, "ordered": False}))

    def _cast_slow_consumer(self, seed):
        outgoing = Outgoing("bulk", QUEUE_MIX, self._pace, seed, _BULKY)
        inbox = Inbox("slow-auto", [outgoing])
        self._senders.append(Producer(outgoing, self._site.port("STOMP"), window=50))
        self._receivers.append(Consumer(inbox.name, inbox, self._site.uncut_port("STOMP"), "auto", window=1000))
        self._receivers[-1].pause = _SLOW_SECONDS
        self._streams.append((inbox, outgoing, {"once": False, "ordered": False}))

    async def run(self, messages, faults):
        clients, report, began = self._senders + self._receivers, self._report, time.monotonic()
        tasks = [asyncio.create_task(client.run()) for client in clients]
        try:
            await self._until(lambda: all(client.ready for client in clients), "logging in")
            await self._strike(messages, faults)
            self._pace.closing = True
            await self._until(self._has_all_come, "waiting for the last messages")
        except _Stalled as stall:
            report.violations["stalled", str(stall)] = [client.name for client in clients if not client.ready]
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        report.sent, report.arrived, report.seconds = self._pace.sent, self._arrived(), time.monotonic() - began
        report.logins = sum(client.logins for client in clients)
        self._judge()
        return report

    async def _strike(self, messages, faults):
        """Messages are let out a stretch at a time, so that every fault meets traffic, however fast the machine."""
        pace, site, stretch = self._pace, self._site, messages / (len(faults) + 1)
        process = None
        for position, fault in enumerate(faults):
            pace.allowed = int((position + 2) * stretch)
            # One in four follows the last at once, and so hits the recovery from it.
            moment = (position + self._chance.uniform(0.5, 1)) * stretch if self._chance.random() > 0.25 else 0
            await self._until(lambda moment=moment: pace.sent >= moment, f"before fault {position}, {fault.name}")
            await site.suffer(fault)
            if self._guarded:
                if process is not site.gateway.process or fault is Fault.KILL_WORKER:
                    process, self._report.memory = site.gateway.process, []
                self._report.memory.append((pace.sent, await asyncio.to_thread(site.gateway_memory)))
        pace.allowed = messages
        await self._until(lambda: pace.sent >= messages, "after the last fault")

    async def _until(self, condition, doing):
        """Keeps the senders going. It gives up when nothing new has been sent or has arrived for a long time."""
        progress, deadline = None, 0
        while not condition():
            if progress != (progress := (self._pace.sent, [sum(r.inbox.latest.values()) for r in self._receivers])):
                deadline = time.monotonic() + PATIENCE
            if time.monotonic() > deadline:
                raise _Stalled(doing)
            for sender in self._senders:
                sender.flush()
            await asyncio.sleep(_TICK_SECONDS)

    def _arrived(self):
        return {inbox.name: sum(map(len, inbox.arrivals.values())) for inbox, _, _ in self._streams}

    def _has_all_come(self):
        """Where order is promised, nothing is waited for behind the last message."""
        return all(sender.outgoing.closed and sender.is_idle for sender in self._senders) and all(
            inbox.latest[outgoing.name] == len(outgoing.sorts) - 1
            if promises["ordered"]
            else "lost" not in self._verdict(inbox, outgoing, promises)
            for inbox, outgoing, promises in self._streams
        )

    def _verdict(self, inbox, outgoing, promises):
        return judge(inbox.dues(outgoing, guarded=self._guarded), inbox.arrivals[outgoing.name], **promises)

    def _judge(self):
        found = {}
        for inbox, outgoing, promises in self._streams:
            for kind, numbers in self._verdict(inbox, outgoing, promises).items():
                found[kind, f"{outgoing.name} to {inbox.name}"] = numbers
            found["altered", inbox.name] = inbox.strays
            found["refused", outgoing.name] = outgoing.wrongly_refused(guarded=self._guarded)
        for client in self._senders + self._receivers:
            found["protocol", client.name] = client.complaints
        if self._guarded:
            log = self._site.gateway.output().splitlines()
            found["traceback", "gateway"] = [line for line in log if "Traceback (most recent call last)" in line]
        self._report.violations |= {key: details for key, details in found.items() if details}
