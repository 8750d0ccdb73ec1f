"""The servers that the MQTT benchmarks measure, and their way of reporting."""

import contextlib
import os
import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

from support.gateway import Gateway
from support.manifests import messaging_policy
from support.mosquitto import Mosquitto
from support.processes import LOOPBACK, Process, free_port, is_listening
from support.programs import require


class Stand:
    """Starts servers, and stops them all in the end."""

    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self._folder, self._cleanup = folder, cleanup

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))

    def broker(self, acl: str | None = None) -> Mosquitto:
        broker = self._cleanup.enter_context(Mosquitto(self._new_folder()))
        return broker.start(acl=acl, max_inflight_messages=1000, log_type="error")

    def gateway(self, broker: Mosquitto, *resources: dict, **endpoint: object) -> Gateway:
        return self._cleanup.enter_context(Gateway(self._new_folder(), broker.port)).start(*resources, **endpoint)

    def haproxy(self, broker: Mosquitto) -> int:
        """The port of a one-thread TCP proxy, which inspects nothing."""
        port, folder = free_port(), self._new_folder()
        timeouts = "".join(f"  timeout {side} 1m\n" for side in ("connect", "client", "server"))
        (folder / "haproxy.cfg").write_text(
            f"global\n  nbthread 1\n  maxconn 1000\nlisten relay\n{timeouts}"
            f"  bind {LOOPBACK}:{port}\n  server broker {LOOPBACK}:{broker.port}\n"
        )
        process = Process([require("haproxy"), "-db", "-f", folder / "haproxy.cfg"], folder / "haproxy.log")
        self._cleanup.enter_context(process).wait_until(lambda: is_listening(port), "HAProxy listening")
        return port


@contextlib.contextmanager
def stand() -> Iterator[Stand]:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
        yield Stand(Path(folder), cleanup)


def granted_topics(count: int) -> list[str]:
    """Of which only the last matches the load."""
    return [*(f"site/{number}/#" for number in range(count - 1)), "load/#"]


def policies(count: int) -> list[dict]:
    return [messaging_policy(f"p{number}", topic) for number, topic in enumerate(granted_topics(count))]


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task")
    return sum(int((threads / thread / "schedstat").read_text().split()[0]) for thread in os.listdir(threads)) / 1e9


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


class Report:
    """Prints figures beside their targets. `missed` suits an exit status."""

    def __init__(self) -> None:
        self.missed = False

    def add(self, what: str, value: float, *, least: float | None = None, most: float | None = None) -> None:
        met = (least is None or value >= least) and (most is None or value <= most)
        target = f"at least {least}" if least is not None else f"at most {most}" if most is not None else ""
        self.missed |= not met
        print(f"{what:58} {value:12,.2f}  {target}{'' if met else '  MISSED'}", flush=True)
