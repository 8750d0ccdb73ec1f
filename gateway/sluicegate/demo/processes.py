"""The demo's child processes, and how it waits for them."""

import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sluicegate.demo import DemoFailure

LOOPBACK = "127.0.0.1"
_PATIENCE = 45  # seconds, which only a failure uses up
_signals: list[int] = []


class Interrupted(Exception):
    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.signal_number = signal_number


@contextmanager
def orderly_interruption() -> Iterator[None]:
    """Turns Ctrl-C and its kin into `Interrupted` at the next wait, so that none cuts a start or a clean-up short."""
    _signals.clear()
    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            previous = signal.signal(number, lambda received, _frame: _signals.append(received))
            handlers.callback(signal.signal, number, previous)
        try:
            yield
        except (DemoFailure, OSError):
            _heed_signals()  # Ctrl-C reaches the children too, and their end is then no failure.
            raise


def _heed_signals() -> None:
    if _signals:
        raise Interrupted(_signals[0])


def wait_until(condition: Callable[[], object], what: str, meanwhile: Callable[[float], None] = time.sleep) -> None:
    deadline = time.monotonic() + _PATIENCE
    _heed_signals()
    while not condition():
        if time.monotonic() > deadline:
            raise DemoFailure(f"waited {_PATIENCE} s in vain for {what}")
        meanwhile(0.02)
        _heed_signals()


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def serving(
    name: str, command: Sequence[str | Path], ports: Sequence[int], log: Path, env: Mapping[str, str] | None = None
) -> Iterator[None]:
    """Runs a server for the length of the block, which begins once all its ports are open."""
    with log.open("wb") as sink:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, env=env, cwd=log.parent)
    try:
        wait_until(lambda: child.poll() is not None or all(map(_is_listening, ports)), f"{name} to start")
        if child.poll() is not None:
            raise DemoFailure(f"{name} did not start:\n{log.read_text(errors='replace')[-2000:].strip()}")
        yield
    finally:
        child.terminate()
        try:
            child.wait(5)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
