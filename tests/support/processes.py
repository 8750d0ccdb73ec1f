"""Child processes, ports for them, and waiting for conditions."""

import collections
import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path

LOOPBACK = "127.0.0.1"
PATIENCE = 20
"""Seconds before a wait fails. Only a failing test pays it, so it is sized for a loaded machine."""

# Below the range from which the kernel numbers outgoing connections, so that none of those takes a port meanwhile.
_PORTS = range(20_000, 30_000)
_claims = collections.deque()
_chooser = random.SystemRandom()


def free_port():
    """A loopback TCP port that no other test process on this machine will be given.

    The UDP port of the same number stays bound as the claim: unlike a lock file, it ends with this process.
    """
    while True:
        port = _chooser.choice(_PORTS)
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((LOOPBACK, port))
            with socket.socket() as trial:
                trial.bind((LOOPBACK, port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > 100:
            _claims.popleft().close()
        return port


def eventually(probe, what="the condition", *, seconds=PATIENCE, tolerate=(OSError,)):
    """Calls `probe` until it returns something true, and returns that. Exceptions in `tolerate` mean "not yet"."""
    __tracebackhide__ = True
    deadline, pause = time.monotonic() + seconds, 0.005
    while True:
        try:
            if last := probe():
                return last
        except tolerate as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"no sign of {what} after {seconds} s; the last answer was {last!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class Process:
    """A running child that leads its own process group, with its output appended to a file."""

    def __init__(self, command, log, *, env=None, cwd=None):
        self.log = Path(log)
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as sink:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=subprocess.STDOUT,
                env=os.environ | {name: str(value) for name, value in (env or {}).items()},
                cwd=cwd,
                start_new_session=True,
            )
        self.pid = self._child.pid
        self._swept = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def running(self):
        return self._child.poll() is None

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, probe, what, *, seconds=PATIENCE):
        """Like `eventually`, but fails at once, showing the output, if the process ends first."""

        def checked():
            assert self.running, f"exit {self._child.returncode} before {what}:\n{self.output()[-4000:]}"
            return probe()

        return eventually(checked, what, seconds=seconds)

    def signal(self, number):
        self._child.send_signal(number)

    def wait(self, seconds=PATIENCE):
        """The exit status."""
        return self._child.wait(seconds)

    def terminate(self, seconds=PATIENCE):
        """Asks it to stop, and returns the exit status."""
        self.signal(signal.SIGTERM)
        return self.wait(seconds)

    def kill(self):
        """Ends it without warning, along with whatever it started."""
        if not self._swept:
            self._swept = True
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        self.wait()
