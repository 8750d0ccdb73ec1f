"""On Artemis a queue and a topic of one name are one address, and no client may use that to reach the other."""

import pytest

from support.fetched import Artemis
from support.manifests import messaging_policy
from support.stomp_site import StompSite, queue_policy

pytestmark = [pytest.mark.maven, pytest.mark.xdist_group("Artemis")]
TO_QUEUE, FROM_QUEUE = {"destination_type": "ANYCAST"}, {"subscription_type": "ANYCAST"}


@pytest.fixture
def site(running, gateway):
    broker = running("artemis", Artemis)
    yield StompSite(gateway, broker if broker.process else broker.start())
    broker.close_clients()


def test_no_subscription_to_a_topic_drains_a_queue(site, q):
    direct = site.serve(messaging_policy("topics", "*")).broker.stomp().send(f"{q}.pay", "private", **TO_QUEUE)
    reader = site.client(client_id=q).subscribe(f"/topic/{q}.pay").subscribe(q, id=2, durable_subscription_name="pay")
    reader.do("UNSUBSCRIBE", {"id": 2, "durable-subscription-name": "pay"})
    assert reader.send(f"{q}.pay.below", "other").send(f"{q}.pay", "news").texts(1) == ["news"]
    assert direct.subscribe(f"{q}.pay", **FROM_QUEUE).texts(1) == ["private"]


def test_prefixes_and_headers_name_the_same_queue_and_nothing_else_reaches_one(site, q):
    site.serve(queue_policy("p", "*", except_=[f"{q}-private"]), messaging_policy("topics", "*"))
    assert site.client().send(f"/queue/{q}", "order").subscribe(q, **FROM_QUEUE).texts(1) == ["order"]
    for destination in (
        f"{q}\\c\\c{q}-private",
        f"/queue/{q}::{q}-private",
        "/queue/#",
        "/queue/DLQ",
        "activemq.management",
    ):
        assert site.client().refusal("SUBSCRIBE", {"id": 1, "destination": destination})
    assert "_AMQ_ROUTE_TO" in site.client().refusal("SEND", {"destination": q, "_AMQ_ROUTE_TO": "x"})
