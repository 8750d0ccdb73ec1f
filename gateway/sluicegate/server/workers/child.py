"""One worker process, as the supervisor sees it from its start to its end."""

import asyncio
import contextlib
import os
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Callable

from sluicegate.net.listeners import Place
from sluicegate.server.gateway import Options
from sluicegate.server.workers.handoff import hand_over
from sluicegate.server.workers.link import Link, LinkError
from sluicegate.server.workers.worker import Orders, Pulse
from sluicegate.telemetry import logs

_PULSE_SECONDS = 0.5
MOST_SILENT_SECONDS = 30
_EXIT_SECONDS, _EXIT_POLL_SECONDS = 3.0, 0.01


class Child:
    def __init__(self, process: subprocess.Popen[bytes], link: Link, handoff: socket.socket) -> None:
        self.pid, self.link, self._process, self._handoff = process.pid, link, process, handoff
        self.bundle = b""  # pickled, of the revision that all its connections have
        self.pulse = Pulse(frozenset(), False)
        self.is_prompt = True  # it has not let a pulse wait
        self._killed_for = ""
        self._relay = threading.Thread(target=logs.relay, args=[process.stderr], name="worker's log", daemon=True)
        self._relay.start()

    @classmethod
    async def start(cls, slot: int, options: Options, memory: int, hash_seed: int) -> "Child":
        """Raises OSError. A fork would be quicker, but this process has threads, and so locks that may be held."""
        with contextlib.ExitStack() as unless_started, contextlib.ExitStack() as theirs:
            (link, their_link), (handoff, their_handoff) = socket.socketpair(), socket.socketpair()
            inherited = [theirs.enter_context(end).fileno() for end in (their_link, their_handoff)] + [memory]
            unless_started.enter_context(link)
            unless_started.enter_context(handoff).setblocking(False)
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __package__],
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=inherited,
                env=os.environ | {"PYTHONHASHSEED": str(hash_seed)},
                process_group=0,  # a terminal's Ctrl-C is for the supervisor alone
            )
            unless_started.pop_all()
        assert process.stdin
        with contextlib.suppress(BrokenPipeError), process.stdin:
            pickle.dump(Orders(slot, options, logs.settings_for_worker(slot + 1), *inherited), process.stdin)
        return cls(process, await Link.over(link), handoff)

    def offer(self, place: Place, connection: socket.socket) -> bool:
        return place in self.pulse.places and hand_over(self._handoff, place, connection)

    async def adopt(self, revision: str, pickled_bundle: bytes) -> None:
        """One that cannot is ended, as it would go on granting what the revision may have revoked."""
        try:
            self.pulse = await self.link.call("adopt", pickled_bundle)
            self.bundle = pickled_bundle
        except LinkError:
            if self.link.is_open:
                await asyncio.sleep(_PULSE_SECONDS / 5)  # for its log to say why
                self.kill(f"it could not load revision {revision}")

    def kill(self, reason: str = "") -> None:
        self._killed_for = self._killed_for or reason
        self._process.kill()

    async def supervise(self, served: object, seconds_stuck: Callable[[], float]) -> str:
        """Answer its calls until it has ended, and say how it did."""
        checking = asyncio.create_task(self._check_pulse(seconds_stuck))
        try:
            await self.link.serve(served)
            self._handoff.close()
            for _ in range(int(_EXIT_SECONDS / _EXIT_POLL_SECONDS)):
                if self._process.poll() is not None and not self._relay.is_alive():
                    break
                await asyncio.sleep(_EXIT_POLL_SECONDS)
        finally:
            checking.cancel()
            self._process.kill()
        status = await asyncio.to_thread(self._process.wait)
        return self._killed_for or (f"it was killed by signal {-status}" if status < 0 else f"it exited with {status}")

    async def _check_pulse(self, seconds_stuck: Callable[[], float]) -> None:
        """Silence is counted in waits, so that a pause of the whole container is held against no worker."""
        while self._process.poll() is None:
            asking, silent = asyncio.create_task(self._take_pulse(seconds_stuck())), 0.0
            while not (await asyncio.wait([asking], timeout=_PULSE_SECONDS))[0] and self._process.poll() is None:
                self.is_prompt, silent = False, silent + _PULSE_SECONDS
                if silent >= MOST_SILENT_SECONDS:
                    self.kill(f"it did not answer for {MOST_SILENT_SECONDS} s")
            self.is_prompt = True
            await asyncio.sleep(_PULSE_SECONDS)
        self.link.close()  # a process that a plugin forked could keep it open

    async def _take_pulse(self, seconds_stuck: float) -> None:
        with contextlib.suppress(LinkError):
            self.pulse = await self.link.call("pulse", seconds_stuck)
