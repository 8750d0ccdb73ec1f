"""A second Mosquitto, bridged through the gateway with its default settings."""

from support.manifests import messaging_policy
from support.mosquitto import Mosquitto
from support.mqtt import MARKER
from support.processes import LOOPBACK, eventually

BRIDGED = (messaging_policy("site", "site/*"), messaging_policy("state", "$SYS/broker/connection/${ClientID}/state"))


def test_a_bridge_keeps_retain_flags_and_hears_no_echo(gateway, broker, source, tmp_path):
    gateway.start(*BRIDGED)
    with Mosquitto(tmp_path / "edge") as edge:
        edge.start(connection="up", address=f"{LOOPBACK}:{gateway.port}", topic="site/# both 1")
        local, central = edge.subscriber("local", "site/#"), broker.subscriber("central", "site/up")
        # The bridge subscribes before it publishes, so its first message shows that both ways are open.
        eventually(lambda: gateway.outcomes("publish"), "the bridge's notice of its state")
        edge.client("sensor").publish("site/up", "from the edge")
        assert central.receive().payload == b"from the edge"
        source.publish("site/down", "kept", retain=True)
        source.publish("site/down", MARKER)
        assert local.payloads_before() == [b"from the edge", b"kept"]
        assert edge.subscriber("late", "site/down").receive().retain
    assert gateway.records(event="refused") == []
