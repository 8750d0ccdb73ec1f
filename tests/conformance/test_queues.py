"""Send, Receive and Browse."""

import pytest

from conformance.rig.terms import DENIED, FILTERED, FORWARDED, Message, Queue
from support.manifests import access_filter, messaging_policy
from support.stomp_site import queue_policy

pytestmark = [pytest.mark.needs("queues"), pytest.mark.variants]

KEEP = access_filter("keep", "Contains", "keep")


@pytest.fixture
def queue(name):
    return Queue(name)


def test_sending_needs_send_from_a_queue_policy(site, queue):
    shops = queue_policy("in", queue, "Send", clients={"clientIDs": ["shop-*"]})
    site.serve(shops, queue_policy("out", queue, ["Receive", "Browse"]), messaging_policy("topics", "*"))
    worker = site.client("worker")
    assert (worker.publish(queue, "forged"), site.client("shop").publish(queue, "order")) == (DENIED, FORWARDED)
    assert site.drain(queue) == ["order"]
    assert site.records(event="refused", client=worker.id, action="Send", destination=queue)


@pytest.mark.needs("consume")
def test_consuming_needs_receive(site, queue):
    workers = queue_policy("out", queue, "Receive", clients={"clientIDs": ["worker-*"]})
    site.serve(workers, queue_policy("in", queue, ["Send", "Browse"]), broadSubscriptions="Narrow")
    assert not site.client("shop").may_subscribe(queue)
    worker = site.client("worker").subscribe(queue)
    assert worker.offer(queue, Message("order", "text/x-order")) == FORWARDED
    assert worker.received.content_type == "text/x-order"


def test_what_is_sent_meets_the_filters(site, queue):
    shop = site.serve(queue_policy("p", queue, filters=["keep"]), KEEP).client()
    assert [shop.publish(queue, text) for text in ("drop", "keep")] == [FILTERED, FORWARDED]
    assert site.drain(queue) == ["keep"]


@pytest.mark.needs("consume")
def test_a_message_that_is_filtered_on_delivery_leaves_its_queue(site, queue):
    worker = site.serve(queue_policy("p", queue, filters=["keep"]), KEEP).client().subscribe(queue)
    assert [worker.offer(queue, text) for text in ("drop", "keep")] == [FILTERED, FORWARDED]
    worker.leave()
    assert site.drain(queue) == []


@pytest.mark.needs("consume")
def test_a_consumer_takes_no_rules(site, queue):
    worker = site.serve(queue_policy("p", queue)).client()
    assert not worker.request(queue, "Contains:a")  # `explain` has no way to write rules for a queue.
    assert "takes no rules" in worker.connection.reason


@pytest.mark.needs("consume")
@pytest.mark.needs(without="fixed consumers")
def test_a_revoked_consumer_swallows_nothing_and_returns_with_its_grant(site, queue):
    worker = site.serve(queue_policy("p", queue)).client().subscribe(queue)
    site.serve(queue_policy("p", queue, "Send"))
    worker.catch_up()
    site.inject(queue, "meanwhile")
    assert site.drain(queue) == ["meanwhile"]
    site.serve(queue_policy("p", queue))
    assert worker.offer(queue, "again") == FORWARDED


@pytest.mark.needs("browse")
def test_browsing_needs_browse_meets_filters_and_rules_and_consumes_nothing(site, queue):
    auditors = queue_policy("look", queue, "Browse", clients={"clientIDs": ["auditor-*"]}, filters=["keep"])
    site.serve(auditors, queue_policy("use", queue, ["Send", "Receive"]), KEEP)
    site.inject(queue, "keep a", "drop b", "keep b")
    assert site.client("worker").browse(queue) is None
    assert site.client("auditor").browse(queue) == ["keep a", "keep b"]
    assert site.client("auditor").browse(queue, "Contains:b") == ["keep b"]
    assert site.drain(queue) == ["keep a", "drop b", "keep b"]


@pytest.mark.needs(without="browse")
def test_browsing_is_refused_where_the_broker_would_consume(site, queue):
    site.serve(queue_policy("p", queue)).inject(queue, "a")
    assert site.client().browse(queue) is None
    assert site.drain(queue) == ["a"]
