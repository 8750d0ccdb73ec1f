"""The demo's four scenes. Each says what it does, checks what happened, and only then says so."""

import secrets
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from sluicegate.demo import DemoFailure, brokers
from sluicegate.demo.display import Display
from sluicegate.demo.gateway import Gateway
from sluicegate.demo.processes import free_ports, orderly_interruption
from sluicegate.demo.radios import Controller
from sluicegate.demo.sky import FLIGHTS, SECTORS, TOPIC, Position
from sluicegate.demo.traffic import Traffic


def play(display: Display, seconds: float, use_mosquitto: bool) -> None:
    """Starts everything, plays the scenes for about `seconds`, and stops everything, however they end."""
    users = [flight.callsign for flight in FLIGHTS] + [sector.name for sector in SECTORS]
    passwords = {user: secrets.token_hex(16) for user in users}
    start_broker = brokers.mosquitto if use_mosquitto else brokers.embedded
    with orderly_interruption(), ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sluicegate-demo-")))
        broker_port, port, admin_port = free_ports(3)
        broker = cleanup.enter_context(start_broker(folder, broker_port, passwords))
        gateway = Gateway(folder, broker, port, admin_port)
        cleanup.enter_context(gateway.running())
        cleanup.enter_context(display.opened(f"Sluicegate before {broker.name}, MQTT {broker.mqtt_version}"))

        traffic = Traffic(gateway, passwords, display, cleanup)
        traffic.start()
        story = Story(traffic, gateway, display, seconds / 4)
        story.sectors()
        story.forgery()
        story.revocation()
        story.restoration()


def check_received(name: str, received: Iterable[Position], expected: Iterable[Position]) -> int:
    """Returns how many positions a controller got, if they are exactly those expected, once each."""
    got, wanted = Counter(received), Counter(expected)
    if got != wanted:
        missed, extra = (wanted - got).total(), (got - wanted).total()
        raise DemoFailure(f"{name} missed {missed} positions, and got {extra} that it should not have")
    return got.total()


class Story:
    def __init__(self, traffic: Traffic, gateway: Gateway, display: Display, scene_seconds: float) -> None:
        self._traffic, self._gateway, self._display, self._seconds = traffic, gateway, display, scene_seconds
        self._west, self._east = traffic.controllers

    def sectors(self) -> None:
        self._display.announce(f"{len(FLIGHTS)} aircraft report to the one topic {TOPIC}; each controller has a rule.")
        west, east = self._fly(served=[self._west, self._east])
        self._display.confirm(f"Of {west + east} positions, west got exactly its {west} and east its {east}.")

    def forgery(self) -> None:
        forger, victim = FLIGHTS[0], FLIGHTS[2]
        self._display.announce(f"{forger.callsign} forges a position in the name of {victim.callsign}.")
        forged = self._traffic.forge(forger, victim)
        self._traffic.settle()
        if any(forged in controller.received for controller in self._traffic.controllers):
            raise DemoFailure("the forged position reached a controller")
        self._traffic.wait_until(lambda: self._gateway.refusal_of(forger.callsign), "the refusal to be logged")
        refusal = self._gateway.refusal_of(forger.callsign) or {}
        self._display.confirm(f"Refused by the filter {refusal.get('filter')}, logged, and seen by no controller.")
        self._fly(served=[self._west, self._east])

    def revocation(self) -> None:
        self._display.announce("An edit takes east off the policy for controllers.")
        self._edit_policy([self._west])
        west, east = self._fly(served=[self._west])
        self._display.confirm(f"East, still connected, got {east} positions while west got all its {west}.")

    def restoration(self) -> None:
        self._display.announce("Another edit puts east back.")
        self._edit_policy([self._west, self._east])
        _, east = self._fly(served=[self._west, self._east])
        # The edits must have cost the other controller nothing, even while they took effect.
        check_received("west", self._west.received, filter(self._west.sector.holds, self._traffic.sent))
        self._display.confirm(f"East got all its {east} again, with no new connection or subscription.")

    def _edit_policy(self, listed: Sequence[Controller]) -> None:
        before = self._gateway.revision()
        self._gateway.list_controllers([controller.user for controller in listed])
        self._traffic.fly_until(lambda: self._gateway.revision() != before, "the edit to take effect")
        self._traffic.settle()

    def _fly(self, served: Sequence[Controller]) -> list[int]:
        """Flies for one scene, in which those `served` must get their sectors and the others nothing."""
        traffic = self._traffic
        sent_before = len(traffic.sent)
        received_before = [len(controller.received) for controller in traffic.controllers]
        traffic.fly(self._seconds)
        traffic.settle()
        counts = []
        for controller, before in zip(traffic.controllers, received_before, strict=True):
            expected = filter(controller.sector.holds, traffic.sent[sent_before:] if controller in served else [])
            counts.append(check_received(controller.user, controller.received[before:], expected))
        return counts
