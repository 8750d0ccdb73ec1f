import pytest

from support.gateway import supervised
from support.manifests import access_filter, messaging_policy
from support.mosquitto import Mosquitto


@pytest.fixture(scope="module")
def resources():
    return [
        messaging_policy("own", "dev/${ClientID}", "Publish", filters=["short"]),
        messaging_policy("watch", "*", "Subscribe"),
        access_filter("short", "ContentLength", "3"),
    ]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, resources):
    """Running, and shared by the tests of a module."""
    folder = tmp_path_factory.mktemp("console")
    with Mosquitto(folder / "mosquitto") as broker, supervised(folder / "gateway", broker.start().port) as gateway:
        yield gateway.start(*resources)
