"""The brokers, the gateway and the links on both sides of it, and the ways in which they fail.

    client ─ relay ─ gateway ─ relay ─ broker

Without a gateway the two relays are joined. What goes wrong then is the fault of the broker or of this rig.
"""

import asyncio
import contextlib
import enum
import os
import random
import signal
import subprocess

from history import planted, traffic
from history.links import Relay
from support.activemq import ActiveMQ
from support.gateway import SLUICEGATE, Gateway
from support.mosquitto import Mosquitto
from support.processes import eventually, free_port
from support.rabbitmq import RabbitMQ

# Never full, as Mosquitto then breaks MQTT's promises by itself: 2.0.11 reorders when a session resumes, and 2.0.20
# still repeats QoS 2 messages after a restart if a client had more in flight than this.
_BROKER_WINDOW = 5000


class Fault(enum.Enum):
    CUT_CLIENT_LINKS = enum.auto()
    CUT_BROKER_LINKS = enum.auto()
    RELOAD = enum.auto()
    KILL_GATEWAY = enum.auto()
    KILL_WORKER = enum.auto()
    STOP_GATEWAY = enum.auto()
    RESTART_MOSQUITTO = enum.auto()
    RESTART_ACTIVEMQ = enum.auto()


class Site:
    def __init__(self, folder, pace, seed, *, queues, guarded, bugs, workers):
        self._workers = workers
        self._folder, self._pace, self._chance = folder, pace, random.Random(f"{seed} cuts")
        self._queues, self._guarded, self._bugs = queues, guarded, bugs
        self._near, self._far = {}, {}  # the relays, by protocol
        self.gateway = None

    async def open(self, cleanup: contextlib.AsyncExitStack):
        self._mosquitto = cleanup.enter_context(Mosquitto(self._folder / "mosquitto"))
        ports, starts = {"MQTT": self._mosquitto.port}, [self._start_mosquitto]
        if self._queues == "AMQP":
            rabbitmq = cleanup.enter_context(RabbitMQ(self._folder / "rabbitmq"))
            ports["AMQP"] = rabbitmq.amqp.port
            starts.append(rabbitmq.start)
        elif self._queues:
            self._activemq = cleanup.enter_context(ActiveMQ(self._folder / "activemq"))
            ports["STOMP"] = self._activemq.stomp_port
            starts.append(self._start_activemq)
        for protocol, port in ports.items():
            far = self._far[protocol] = await cleanup.enter_async_context(Relay(port))
            self._near[protocol] = await cleanup.enter_async_context(Relay(free_port() if self._guarded else far.port))
        if self._guarded:
            program = planted.launcher(self._folder, self._bugs) if self._bugs else SLUICEGATE
            self.gateway = cleanup.enter_context(Gateway(self._folder / "gateway", None, program=program))
            self.gateway.arguments += ["--workers", self._workers]
            starts.append(self._start_gateway)
        for start in starts:
            await asyncio.to_thread(start)

    def port(self, protocol):
        return self._near[protocol].port

    def uncut_port(self, protocol):
        """The gateway's own port, where a client's link is never cut and pushes back when it does not read."""
        return self._near[protocol].target_port

    def gateway_memory(self):
        """Resident KiB, of all its processes."""
        pid = str(self.gateway.process.pid)
        return sum(map(int, subprocess.check_output(["ps", "-o", "rss=", "-p", pid, "--ppid", pid]).split()))

    async def suffer(self, fault):
        match fault:
            case Fault.CUT_CLIENT_LINKS:
                await self._cut(self._near, share=0.7)
            case Fault.CUT_BROKER_LINKS:
                await self._cut(self._far, share=0.7)
            case Fault.RESTART_MOSQUITTO:
                await asyncio.to_thread(self._restart, self._mosquitto, self._start_mosquitto)
            case Fault.RESTART_ACTIVEMQ:
                await asyncio.to_thread(self._restart, self._activemq, self._start_activemq)
            case Fault.KILL_WORKER:
                await asyncio.to_thread(self._kill_worker)
            case Fault.KILL_GATEWAY | Fault.STOP_GATEWAY if not self._guarded:
                await self._cut(self._far, share=1)
            case Fault.KILL_GATEWAY | Fault.STOP_GATEWAY | Fault.RELOAD if self._guarded:
                assert self.gateway.process.running, f"the gateway ended by itself:\n{self.gateway.output()[-4000:]}"
                if fault is Fault.STOP_GATEWAY:
                    assert await asyncio.to_thread(self.gateway.process.terminate) == 0
                await asyncio.to_thread(self._reload if fault is Fault.RELOAD else self._replace_gateway)
                self._pace.revision += 1

    async def _cut(self, relays, share):
        await asyncio.sleep(max(relay.cut(self._chance, share) for relay in relays.values()))

    @staticmethod
    def _restart(broker, start):
        """In good order, as Mosquitto saves its sessions only then. What is tested is the gateway, not their disks."""
        broker.process.terminate(60)
        start()

    def _start_mosquitto(self):
        saved = {"persistence": True, "persistence_location": f"{self._mosquitto.folder}/"}
        self._mosquitto.start(max_inflight_messages=_BROKER_WINDOW, **saved)

    def _start_activemq(self):
        self._activemq.start(persistent=True)

    def _start_gateway(self):
        self.gateway.start(
            *traffic.resources(0, queues=self._queues),
            listeners=[{"name": p.lower(), "protocol": p, "port": near.target_port} for p, near in self._near.items()],
            broker={protocol.lower(): {"port": far.port} for protocol, far in self._far.items()}
            | ({"flavor": RabbitMQ.flavor if self._queues == "AMQP" else ActiveMQ.flavor} if self._queues else {}),
            deadLetter={"topic": traffic.DEAD_LETTERS},
        )

    def _kill_worker(self):
        """The next fault may strike before it is replaced."""
        replaced = self.gateway.metric("sluicegate_worker_restarts_total")
        os.kill(self._chance.choice(eventually(self.gateway.workers, "a worker")), signal.SIGKILL)
        eventually(lambda: self.gateway.metric("sluicegate_worker_restarts_total") > replaced, "its end being seen")

    def _next_resources(self):
        return traffic.resources(self._pace.revision + 1, queues=self._queues)

    def _reload(self):
        self.gateway.reload(*self._next_resources())

    def _replace_gateway(self):
        """It comes back with the next revision, so that messages which were under way are refused on their retry."""
        self.gateway.kill()
        self.gateway.write(self.gateway.text(*self._next_resources()))
        self.gateway.run()
