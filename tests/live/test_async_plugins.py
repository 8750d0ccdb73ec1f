"""An async plugin over the life of a gateway: starting, wills, the console, replays and stopping."""

import json
import signal
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from conformance.rig.plugin import Service, install_plugin
from support import codes
from support.gateway import sluicegate
from support.manifests import access_filter, messaging_policy
from support.mqtt import MARKER, V5, Will
from support.processes import LOOPBACK, PATIENCE, eventually

ASKS = messaging_policy("asks", "*", filters=["consult"])
UNSPECIFIED = 0x80


@pytest.fixture
def plugin(gateway, tmp_path):
    gateway.environment["PYTHONPATH"] = install_plugin(tmp_path / "plugin")
    return Path(gateway.environment["PYTHONPATH"])


@pytest.fixture
def service(plugin, tmp_path):
    return Service(tmp_path / "service")


def test_a_type_is_started_until_that_succeeds_and_closed_after_the_last_message(gateway, observer, plugin, service):
    (plugin / "down").touch()
    client = gateway.start(ASKS, service.filter()).client("c")
    assert (client.publish("t", b"early"), service.asked) == (UNSPECIFIED, [])
    gateway.record(event="plugin did not start", type="Consult")
    (plugin / "down").unlink()
    eventually(lambda: client.publish("t", b"later") == 0, "the plugin starting")
    (plugin / "events").write_text("")
    gateway.reload(ASKS, service.filter(timeout="10s"))

    client.send(client.publication("t", b"wait"))
    service.await_question("wait")
    gateway.process.signal(signal.SIGTERM)
    gateway.record(event="draining")
    service.answer()
    assert [observer.receive().payload for _ in range(2)] == [b"later", b"wait"]
    assert gateway.process.wait() == 0
    assert (plugin / "events").read_text().split() == ["close"]


def test_a_will_is_asked_about_at_login_and_again_only_if_a_reload_changes_the_filter(
    gateway, observer, source, service
):
    gateway.start(ASKS, service.filter())
    assert gateway.dial(V5).connect("refused", will=Will("t", b"no")).code == codes.PAYLOAD_INVALID
    kept, withdrawn = gateway.client("", will=Will("t", b"shout")), gateway.client("c", will=Will("t", b"gone"))
    asked = service.asked
    gateway.reload(ASKS, service.filter(), messaging_policy("other", "other"))
    kept.vanish()
    assert (observer.receive().payload, service.asked) == (b"SHOUT", asked)

    gateway.reload(ASKS, service.filter(negate=True))
    gateway.record(client="c", reason="the will is refused: rejected by filter consult")
    withdrawn.vanish()
    eventually(lambda: gateway.status()["connections"] == 0, "the client leaving")
    source.publish("t", MARKER)
    assert observer.payloads_before() == []


def test_the_console_and_a_replay_wait_for_it(gateway, observer, service):
    strict = access_filter("consult", "Contains", "never", onReject="DeadLetter")
    client = gateway.start(ASKS, strict, deadLetter={"topic": "dead"}).client("c")
    assert [client.publish("t", content) for content in (b"no", b"shout")] == [codes.PAYLOAD_INVALID] * 2
    gateway.reload(ASKS, service.filter())
    admin = f"{LOOPBACK}:{gateway.admin_port}"

    question = json.dumps({"action": "Publish", "topic": "t", "clientID": "c", "content": "shout"}).encode()
    request = Request(f"http://{admin}/console/explain", question, {"Content-Type": "application/json"})
    with urlopen(request, timeout=PATIENCE) as answer:
        assert json.load(answer)["content"] == "SHOUT"

    replayed = sluicegate("dead-letters", "replay", "--all", "--admin", admin, "--output", "json")
    assert json.loads(replayed.stdout) == {"replayed": 1, "kept": 1}
    assert [observer.receive().payload for _ in range(3)][-1] == b"SHOUT"
