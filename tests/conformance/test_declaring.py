"""Configure, for the headers with which a sender or consumer declares a queue."""

import pytest

from conformance.rig.terms import DENIED, FORWARDED, Message, Queue
from support.stomp_site import queue_policy

pytestmark = pytest.mark.needs("declaring")

LOSSY = {"x-max-length": "0", "x-message-ttl": "0", "x-expires": "1", "auto-delete": "true", "exclusive": "true"}


def test_setting_a_queue_up_to_drop_messages_needs_configure(site, name):
    queue, owners = Queue(name), queue_policy("own", name, "Configure", clients={"clientIDs": ["owner-*"]})
    shop, owner = site.serve(queue_policy("use", name), owners).client("shop"), site.client("owner")
    for header, value in LOSSY.items():
        assert shop.publish(queue, Message(properties={header: value})) == DENIED
        assert header in shop.connection.reason and "Configure" in shop.connection.reason
    assert [client.explain("Configure", queue)["allowed"] for client in (shop, owner)] == [False, True]
    assert owner.publish(queue, Message(properties={"x-max-length": "5"})) == FORWARDED


def test_settings_that_lose_nothing_need_no_configure(site, name):
    harmless = {"durable": "true", "auto-delete": "false", "x-max-priority": "5"}
    shop = site.serve(queue_policy("use", name)).client()
    assert shop.publish(Queue(name), Message(properties=harmless)) == FORWARDED


def test_rerouting_also_needs_configure_on_where_it_leads(site, name):
    owner = site.serve(queue_policy("own", f"{name}*", ["Send", "Configure"])).client()

    def rerouted(exchange, key):
        headers = {"x-dead-letter-exchange": exchange, "x-dead-letter-routing-key": key}
        return owner.publish(Queue(name), Message(properties=headers))

    assert [rerouted("", "payroll"), rerouted("amq.topic", name), rerouted("", "")] == [DENIED] * 3
    assert rerouted("", f"{name}-late") == FORWARDED
