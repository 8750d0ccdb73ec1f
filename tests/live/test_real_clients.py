"""Clients that people use, unmodified."""

import contextlib
import queue
import subprocess

import pytest
from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from support.manifests import access_filter, messaging_policy
from support.mqtt import MARKER, V5, V31, V311
from support.processes import LOOPBACK, PATIENCE
from support.programs import require

RESOURCES = (
    messaging_policy("open", "open/*", except_=["open/secret"], filters=["short"]),
    access_filter("short", "ContentLength", "5"),
)


@contextlib.contextmanager
def paho_client(gateway, version):
    """A connected client, and a function that returns its next message. Reconnecting would hide a drop."""
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, "paho", protocol=version, reconnect_on_failure=False)
    connected, messages = queue.Queue(), queue.Queue()
    client.on_connect = lambda _client, _data, _flags, code, _properties: connected.put(code)
    client.on_message = lambda _client, _data, message: messages.put(message)
    client.connect(LOOPBACK, gateway.port)
    client.loop_start()
    try:
        assert not connected.get(timeout=PATIENCE).is_failure
        yield client, lambda: messages.get(timeout=PATIENCE)
    finally:
        client.disconnect()
        client.loop_stop()


def test_paho_carries_on_after_refusals_at_every_qos(gateway, version):
    with paho_client(gateway.start(*RESOURCES), version) as (client, next_message):
        client.subscribe("open/#", qos=2)
        for qos in (0, 1, 2):
            sent = [client.publish(topic, "too long", qos) for topic in ("closed", "open/a") * 13]
            sent.append(client.publish("open/a", str(qos), qos))
            assert next_message().payload == b"%d" % qos
            for publication in sent:
                publication.wait_for_publish(PATIENCE)
                assert publication.is_published()


def test_paho_subscribes_with_a_rule(gateway, source):
    with paho_client(gateway.start(*RESOURCES), V5) as (client, next_message):
        properties = Properties(PacketTypes.SUBSCRIBE)
        properties.UserProperty = ("filter", "Contains:yes")
        client.subscribe("open/#", qos=1, properties=properties)
        for content in ("no", "yes"):
            client.publish("open/a", content, qos=1)
        assert next_message().payload == b"yes"


@pytest.fixture
def mosquitto_client(gateway):
    def run(program, version, *arguments):
        protocol = {V5: "mqttv5", V311: "mqttv311", V31: "mqttv31"}[version]
        command = [require(program), "-h", LOOPBACK, "-p", str(gateway.port), "-V", protocol, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)

    return run


def test_mosquitto_pub_and_sub(gateway, observer, source, mosquitto_client, version):
    gateway.start(*RESOURCES)
    for topic, content in (("closed", "x"), ("open/a", "too long"), ("open/z", "fine")):
        assert mosquitto_client("mosquitto_pub", version, "-q", "1", "-r", "-t", topic, "-m", content).returncode == 0
    source.publish("marker", MARKER)
    assert observer.payloads_before() == [b"fine"]

    source.publish("open/secret", "x", retain=True)
    result = mosquitto_client("mosquitto_sub", version, "-q", "2", "-t", "open/#", "-v", "-C", "1")
    assert (result.returncode, result.stdout) == (0, "open/z fine\n")


def test_mosquittos_clients_show_their_user_the_refusal(gateway, mosquitto_client):
    gateway.start(*RESOURCES, blockedClients=[{"clientIDs": ["thief"]}])
    assert "Not authorized" in mosquitto_client("mosquitto_pub", V5, "-q", "1", "-t", "closed", "-n").stderr
    assert "denied" in mosquitto_client("mosquitto_sub", V5, "-t", "closed").stderr
    assert "not authorised" in mosquitto_client("mosquitto_pub", V311, "-i", "thief", "-t", "open/a", "-n").stderr
