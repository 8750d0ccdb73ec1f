"""`sluicegate demo` as a whole: it tells the truth, and leaves nothing behind."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import sys

import pytest

from support.gateway import SLUICEGATE
from support.processes import Process
from support.programs import require


@pytest.fixture
def start(tmp_path):
    """Starts a command. After the test, neither a process of its group nor a temporary file may be left."""
    scratch, started = tmp_path / "scratch folder", []
    scratch.mkdir()

    def start_command(*command, **env):
        started.append(Process(command, tmp_path / "output", env={"TMPDIR": scratch} | env, cwd=tmp_path))
        return started[0]

    yield start_command
    with started[0] as process:
        process.wait()
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
    assert list(scratch.iterdir()) == []
    assert "Traceback" not in process.output()


@pytest.mark.parametrize(("broker", "title"), [("mosquitto", "Mosquitto, MQTT 5"), ("embedded", "amqtt, MQTT 3.1.1")])
def test_off_a_terminal_it_reports_four_findings_in_plain_lines(start, broker, title):
    folder = os.path.dirname(require("mosquitto")) if broker == "mosquitto" else ""
    environment = {"PATH": os.pathsep.join([os.environ["PATH"], folder]), "SLUICEGATE_ENDPOINT": "somebody-elses"}
    demo = start(SLUICEGATE, "demo", "--broker", broker, "--seconds", "1", **environment)
    assert demo.wait(90) == 0, demo.output()
    output = demo.output()
    assert title in output
    assert output.count("  ok: ") == 4
    assert "Refused by the filter own-callsign" in output
    assert re.search(
        r"[1-9]\d* published, 1 refused, [1-9]\d* delivered, [1-9]\d* off-sector, [1-9]\d* withheld", output
    )
    assert output.isascii()
    assert "\x1b" not in output


def test_on_a_terminal_it_draws_the_sky():
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24", "PYTHONUTF8": "1"}
    with subprocess.Popen([SLUICEGATE, "demo", "--seconds", "1"], stdout=terminal, env=environment) as demo:
        os.close(terminal)
        drawn = b""
        with open(screen, "rb", buffering=0) as reader, contextlib.suppress(OSError):  # Linux ends it with EIO.
            while chunk := reader.read(65_536):
                drawn += chunk
    assert demo.returncode == 0
    for expected in ("west: content.lon < 10", "east: content.lon >= 10", "→SG101", "✓ Refused", "All of it held"):
        assert expected in drawn.decode()


@pytest.mark.parametrize(
    ("number", "send"),
    [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)],
    ids=["Ctrl-C", "SIGTERM to the demo alone"],
)
def test_an_interruption_stops_everything(start, number, send):
    demo = start(SLUICEGATE, "demo", "--seconds", "600")
    demo.wait_until(lambda: "aircraft report" in demo.output(), "the first scene", seconds=60)
    send(demo.pid, number)
    assert demo.wait() == 128 + number
    assert "failed" not in demo.output()


SABOTAGE = {
    "the forged position reached a controller": 'self._spec("aircraft")["filters"].remove("own-callsign")',
    "that it should not have": (
        'self._documents.append({**self._documents[-1], "metadata": {"name": "back-door"}, "spec": '
        '{"topic": "Track", "actions": ["Subscribe"], "clients": {"userIDs": ["east"]}}}); '
        'self._spec("air-traffic")["messagingPolicies"].append("back-door")'
    ),
}


@pytest.mark.parametrize(("complaint", "sabotage"), SABOTAGE.items(), ids=["forgery passes", "revocation fails"])
def test_it_fails_when_what_it_would_claim_does_not_happen(start, complaint, sabotage):
    program = f"""
from sluicegate.cli.app import main
from sluicegate.demo.gateway import Gateway

def running(self, original=Gateway.running):
    {sabotage}
    return original(self)

Gateway.running = running
main()
"""
    demo = start(sys.executable, "-c", program, "demo", "--seconds", "1")
    assert demo.wait(90) == 1, demo.output()
    assert complaint in demo.output()
    assert "All of it held" not in demo.output()
