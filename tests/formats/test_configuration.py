"""ConfigMaps that the first release's operator compiled."""

import base64
import gzip
import json
import socket

import pytest

from formats.config_maps import FORMS, SAMPLES, compiled
from sluicegate_operator.plan.configmaps import unpack
from support import codes
from support.gateway import supervised
from support.mosquitto import Mosquitto
from support.mqtt import MARKER
from support.processes import LOOPBACK, eventually

GATEWAY_PORT, BROKER_PORT = 19883, 19884  # The revision's hash covers them, so they cannot be chosen afresh.


@pytest.fixture(params=FORMS)
def form(request):
    return request.param


@pytest.fixture
def sample(form):
    return json.loads((SAMPLES / f"{form}.json").read_text())


@pytest.fixture
def broker(tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as claim, Mosquitto(tmp_path / "mosquitto") as mosquitto:
        eventually(lambda: claim.bind((LOOPBACK, BROKER_PORT)) is None, "another test run giving up the ports")
        mosquitto.port = BROKER_PORT
        yield mosquitto.start()


def files(config_map):
    """As the kubelet mounts them."""
    texts = {name: text.encode() for name, text in config_map["data"].items()}
    return texts | {name: base64.b64decode(text) for name, text in config_map["binaryData"].items()}


def test_a_gateway_enforces_it_under_the_same_revision(sample, broker, observer, tmp_path):
    with supervised(tmp_path / "gateway", broker.port) as gateway:
        gateway.port = GATEWAY_PORT
        for name, content in files(sample).items():
            (gateway.manifests / name).write_bytes(content)
        assert gateway.run().status()["revision"] == sample["metadata"]["annotations"]["sluicegate.io/revision"]

        assert gateway.dial().connect("anonymous").code == codes.NOT_AUTHORIZED
        assert gateway.dial().connect("stolen-1", user="ana", password="x").code != codes.SUCCESS
        client = gateway.client("van", user="zoë", password="x", session_expiry=9999)
        assert client.connack.properties["session_expiry"] == 600
        for topic in ("reports/ana/a", "reports/zoë/secret"):
            assert client.publish(topic, "{}") == codes.NOT_AUTHORIZED
        for content in ('{"speed": 101}', '{"speed": 1}' + " " * 64, '{"speed": 99}'):
            client.publish("reports/zoë/a", content)
        observer.publish("marker", MARKER)
        assert observer.payloads_before() == [b'{"speed": 99}']


def test_the_operator_compiles_the_same_config_map(sample, form):
    def unzipped(config_map):
        """Two builds of zlib may compress one text differently."""
        packed = config_map["binaryData"].items()
        return config_map | {"binaryData": {name: gzip.decompress(base64.b64decode(text)) for name, text in packed}}

    assert unzipped(compiled(form)) == unzipped(sample)


def test_the_operator_finds_the_last_good_resources_in_it(sample):
    assert {key: json.loads(text)["metadata"]["name"] for key, text in unpack(sample).items()} == {
        "MessagingEndpoint/radar": "radar",
        "ConnectionPolicy/users": "users",
        "MessagingPolicy/own-reports": "own-reports",
        "AccessFilter/small": "small",
        "AccessFilter/not-too-fast": "not-too-fast",
    }
