"""More is sent at once than `limits.maxMemory` holds."""

from concurrent.futures import ThreadPoolExecutor

from support.manifests import access_filter, messaging_policy
from support.mqtt import V5, Kind
from support.mqtt_packets import encode

LIMITS = {"maxMessageSize": "256Ki", "maxMemory": "1Mi"}
CONTENT = bytes(250 * 2**10)
SENDERS = 12


def test_large_packets_that_begin_together_all_arrive(gateway, observer):
    gateway.start(
        messaging_policy("p", "t", filters=["any"]), access_filter("any", "ContentLength", "1Mi"), limits=LIMITS
    )
    clients = [gateway.client(f"c{number}") for number in range(SENDERS)]
    packets = [encode(client.publication("t", CONTENT), V5) for client in clients]
    for client, packet in zip(clients, packets, strict=True):
        client.send(packet[:20_000])
    assert gateway.client("small").publish("t", "first") == 0
    with ThreadPoolExecutor(SENDERS) as pool:
        list(pool.map(lambda client, packet: client.send(packet[20_000:]), clients, packets))
    assert [client.expect(Kind.PUBACK).code for client in clients] == [0] * SENDERS
    assert [observer.receive().payload for _ in range(SENDERS + 1)] == [b"first"] + [CONTENT] * SENDERS


def test_max_messages_gives_way_to_the_budget_and_discards_nothing(gateway, source):
    gateway.start(messaging_policy("p", "t", maxMessages=1000), limits=LIMITS)
    reader = gateway.client("slow", receive_maximum=1)
    assert reader.subscribe("t") == [1]
    for number in range(SENDERS):
        source.publish("t", bytes([number]) + CONTENT)
    assert [reader.receive().payload[0] for _ in range(SENDERS)] == list(range(SENDERS))
