"""Starting, refusing to start, and stopping."""

import signal

import pytest

from support import codes
from support.gateway import sluicegate
from support.manifests import endpoint, messaging_policy, to_yaml
from support.mqtt import V5, V311, Kind, Packet
from support.processes import LOOPBACK, eventually, free_port, is_listening

OPEN = messaging_policy("open", "*")


def refused_start(gateway, *arguments):
    """What a gateway that does not start says."""
    admin = f"{LOOPBACK}:{gateway.admin_port}"
    result = sluicegate("run", gateway.manifests, "--admin", admin, "--state", gateway.folder / "state", *arguments)
    assert result.returncode == 2, result
    assert "Traceback" not in result.stderr
    return result.stderr


def test_every_fault_is_named_with_its_place_and_a_hint(gateway):
    text = gateway.text(OPEN, messaging_policy("own", "dev/${clientId}/up")).replace("actions:", "acions:", 1)
    gateway.write(text)
    complaint = refused_start(gateway)
    for mistake, hint in (("acions", "actions"), ("${clientId}", "${ClientID}")):
        line = text[: text.index(mistake)].count("\n") + 1
        assert f"all.yaml:{line}" in complaint
        assert hint in complaint


def test_a_missing_path_is_named(gateway):
    gateway.write(gateway.text(OPEN))
    assert "misspelt.yaml" in refused_start(gateway, gateway.folder / "misspelt.yaml")


@pytest.mark.parametrize("which", ["port", "admin_port"])
def test_a_port_that_is_taken_is_named(gateway, broker, which):
    setattr(gateway, which, broker.port)
    gateway.write(gateway.text(OPEN))
    assert str(broker.port) in refused_start(gateway)


def test_one_of_several_endpoints_is_picked_by_name(gateway):
    other_port = free_port()
    gateway.write(to_yaml([endpoint(name="other", port=other_port)]), "other.yaml")
    gateway.write(gateway.text(OPEN))
    assert "--endpoint" in refused_start(gateway)

    gateway.environment["SLUICEGATE_ENDPOINT"] = "test"
    gateway.run().client("c").ping()
    assert not is_listening(other_port)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_tells_clients_and_exits_cleanly(gateway, stop):
    gateway.start(OPEN)
    clients = {version: gateway.subscriber(f"c{version}", "t", version=version) for version in (V5, V311)}
    unfinished = gateway.dial()
    gateway.process.signal(stop)
    for version, client in clients.items():
        assert client.disconnect_code() == codes.in_disconnect(codes.SERVER_SHUTTING_DOWN, version)
    unfinished.until_closed()
    assert gateway.process.wait() == 0


def test_a_publish_under_way_is_finished_before_the_exit(scripted_gateway, scripted_broker):
    client = scripted_gateway.start(OPEN).dial()
    link = scripted_broker.admit(client)
    client.send(client.publication("t"))
    under_way = link.expect(Kind.PUBLISH)

    scripted_gateway.process.signal(signal.SIGTERM)
    eventually(lambda: scripted_gateway.get("/readyz")[0] == 503, "the gateway no longer being ready")
    link.send(Packet(Kind.PUBACK, under_way.id))
    assert [packet.kind for packet in client.until_closed()] == [Kind.PUBACK, Kind.DISCONNECT]
    assert scripted_gateway.process.wait() == 0


def test_a_broker_that_never_answers_cannot_hold_up_the_exit(scripted_gateway, scripted_broker):
    client = scripted_gateway.start(OPEN).dial()
    link = scripted_broker.admit(client)
    client.send(client.publication("t"))
    link.expect(Kind.PUBLISH)
    assert scripted_gateway.process.terminate(seconds=30) == 0  # A pod's usual grace period.
    assert Kind.PUBACK not in [packet.kind for packet in client.until_closed()]


def test_a_pattern_in_mosquittos_spelling_is_pointed_out(gateway):
    gateway.write(gateway.text(messaging_policy("own", "dev/%c/up")))
    assert "${ClientID}" in refused_start(gateway)
