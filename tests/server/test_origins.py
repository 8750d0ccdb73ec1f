"""Web pages, which borrow the address and certificate of whoever visits them."""

import pytest
from websockets.sync.client import connect

from sluicegate.resources.origins import other_origin
from support import codes
from support.manifests import connection_policy
from support.mqtt_packets import V311, Kind, Packet, encode
from support.processes import LOOPBACK, PATIENCE
from support.ways_in import listener


@pytest.mark.parametrize(
    ("origin", "host", "other"),
    [
        (None, "gw.test", ""),
        ("https://GW.test", "gw.test", ""),
        ("https://gw.test:443", "gw.test:443", ""),
        ("http://[::1]:8083", "[::1]:8083", ""),
        ("http://gw.test:3000", "gw.test:8083", "http://gw.test:3000"),
        ("https://gw.test.other.test", "gw.test", "https://gw.test.other.test"),
        ("null", "", "null"),
        ("", "", "null"),
    ],
)
def test_an_origin_is_the_gateways_own_only_on_its_host_and_port(origin, host, other):
    assert other_origin(origin, host) == other


def test_a_websocket_has_its_address_only_from_a_trusted_page(gateway):
    way_in = listener("ws", transport="WebSocket", origins=["https://*.app.test"])
    gateway.start(connection_policy("local", {"addresses": [LOOPBACK]}), listeners=[way_in])
    host = f"{LOOPBACK}:{way_in['port']}"

    def code(origin):
        with connect(f"ws://{host}", origin=origin, subprotocols=["mqtt"], proxy=None) as websocket:
            websocket.send(encode(Packet(Kind.CONNECT, client_id="page"), V311))
            return websocket.recv(PATIENCE)[3]

    refused = codes.in_connack(codes.NOT_AUTHORIZED, V311)
    assert {code(origin) for origin in (None, f"http://{host}", "https://a.app.test")} == {codes.SUCCESS}
    assert {code(origin) for origin in ("null", "http://a.app.test", "https://myapp.test")} == {refused}
