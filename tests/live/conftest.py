import pytest

from support.gateway import supervised
from support.mqtt import MARKER


@pytest.fixture
def scripted_gateway(tmp_path, scripted_broker):
    """A gateway before `scripted_broker`, not started yet."""
    with supervised(tmp_path / "gateway", scripted_broker.port) as gateway:
        yield gateway


@pytest.fixture
def heard(source):
    """Publishes contents to a topic, and returns those that a reader gets. The marker has a topic without rules."""

    def publish_and_collect(reader, *contents, topic="t"):
        assert reader.subscribe("marker") == [1]
        for content in contents:
            source.publish(topic, content)
        source.publish("marker", MARKER)
        return [content.decode() for content in reader.payloads_before()]

    return publish_and_collect
