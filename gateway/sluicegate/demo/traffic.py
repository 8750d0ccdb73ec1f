"""Flies the aircraft, and keeps account of what was sent and what each controller got."""

import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from sluicegate.demo.display import Display, Snapshot
from sluicegate.demo.gateway import Gateway
from sluicegate.demo.processes import wait_until
from sluicegate.demo.radios import Controller, Radio, serve_all
from sluicegate.demo.sky import FLIGHTS, SECTORS, Flight, Position

_REPORT_INTERVAL = 0.2


class Traffic:
    def __init__(self, gateway: Gateway, passwords: Mapping[str, str], display: Display, cleanup: ExitStack) -> None:
        self._gateway, self._display = gateway, display
        link = gateway.port, gateway.broker.mqtt_version
        self.aircraft = {flight: Radio(flight.callsign, passwords[flight.callsign], *link) for flight in FLIGHTS}
        self.controllers = [Controller(sector, passwords[sector.name], *link) for sector in SECTORS]
        self.sent: list[Position] = []  # the honest reports
        self._radios: Sequence[Radio] = [*self.aircraft.values(), *self.controllers]
        self._numbers = itertools.count(1)
        self._rounds = 0
        for radio in self._radios:
            cleanup.callback(radio.close)

    def start(self) -> None:
        self.wait_until(self._all_answered, "the clients to be connected")
        for controller in self.controllers:
            controller.subscribe()
        self.wait_until(self._all_answered, "the subscriptions to be granted")

    def fly(self, seconds: float) -> None:
        for _ in range(max(1, round(seconds / _REPORT_INTERVAL))):
            self._fly_one_round()

    def fly_until(self, condition: Callable[[], object], what: str) -> None:
        wait_until(condition, what, lambda _pause: self._fly_one_round())

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        wait_until(condition, what, lambda pause: serve_all(self._radios, pause))

    def forge(self, forger: Flight, victim: Flight) -> Position:
        """Has one aircraft report its own place under another's callsign."""
        forged = replace(self._locate(forger), callsign=victim.callsign)
        self.aircraft[forger].report(forged)
        return forged

    def settle(self) -> None:
        """Waits until no message is under way, so that whatever has not arrived was withheld."""
        self.wait_until(lambda: self._all_answered() and self._all_delivered(), "the messages under way")
        self._show()

    def _all_answered(self) -> bool:
        return not any(radio.unanswered for radio in self._radios)

    def _all_delivered(self) -> bool:
        counts = self._gateway.counts()
        judged = sum(count for (stage, _), count in counts.items() if stage == "deliver")
        received = sum(len(controller.received) for controller in self.controllers)
        return judged >= counts["publish", "forwarded"] * len(SECTORS) and received >= counts["deliver", "forwarded"]

    def _locate(self, flight: Flight) -> Position:
        return flight.position(next(self._numbers), self._rounds * _REPORT_INTERVAL)

    def _fly_one_round(self) -> None:
        end = time.monotonic() + _REPORT_INTERVAL
        self._rounds += 1
        for flight, radio in self.aircraft.items():
            self.sent.append(self._locate(flight))
            radio.report(self.sent[-1])
        self.wait_until(lambda: time.monotonic() >= end and self._all_answered(), "the reports to be acknowledged")
        self._show()

    def _show(self) -> None:
        received = {controller.sector: controller.received for controller in self.controllers}
        self._display.show(Snapshot(self.sent[-1].number, received, self._gateway.counts()))
