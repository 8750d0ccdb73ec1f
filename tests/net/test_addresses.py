import pytest

from sluicegate.identity import parse_address
from sluicegate.net.addresses import peer_address


@pytest.mark.parametrize(
    "text", ["10.0.3.7", "::ffff:10.0.3.7", "::1", "::ffff:1", "fe80::1%eth0.5", "64:ff9b::1.2.3.4"]
)
def test_a_peers_address_is_read_as_any_other(text):
    assert peer_address(text) == parse_address(text)
