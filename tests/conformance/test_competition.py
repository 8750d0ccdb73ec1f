"""One consumer's filter costs the other consumers of a queue or shared subscription nothing."""

import pytest

from conformance.rig.terms import FILTERED, Queue
from support.manifests import access_filter, messaging_policy

OWN = "content.to = client.id"
NAMES = messaging_policy("names", None, ("Control", "Receive"), subscription="*")


def consumers(role, **spec):
    return messaging_policy(role, None, "Receive", {"clientIDs": [f"{role}-*"]}, queue="*", **spec)


@pytest.mark.needs("consume")
def test_a_filter_that_reads_the_client_must_say_what_becomes_of_the_rest(site, name):
    site.serve(consumers("a", filters=["own"]), access_filter("own", "Selector", OWN))
    consumer = site.client("a")
    assert not consumer.may_subscribe(Queue(name))
    assert "onReject" in site.records(event="refused", client=consumer.id)[0]["reason"]
    site.serve(consumers("a", filters=["own"]), access_filter("own", "Selector", OWN, onReject="Drop"))
    assert site.client("a").may_subscribe(Queue(name))


@pytest.mark.needs("consume")
@pytest.mark.parametrize("terms", [{"filters": ["f"]}, {"contentTypes": ["text/plain"]}], ids=["filter", "types"])
def test_a_consumer_may_drop_only_what_every_other_would(site, name, terms):
    keep = access_filter("f", "Contains", "keep")
    site.serve(consumers("a", **terms), consumers("b"), keep)
    assert [site.client(role).may_subscribe(Queue(name)) for role in "ab"] == [False, True]
    site.serve(consumers("a", **terms), consumers("b", **terms), keep)
    assert site.client("a").subscribe(Queue(f"{name}-2")).offer(Queue(f"{name}-2"), "other") == FILTERED


@pytest.mark.needs("shared", "mqtt link")
def test_a_member_is_refused_if_part_of_the_shared_filter_would_be_withheld(site, name):
    root = f"VirtualTopic/{name}"
    narrow = messaging_policy("narrow", f"{root}/a/own", filters=["own"])
    wide = messaging_policy("wide", f"{root}/*", except_=[f"{root}/b/secret"])
    site.serve(narrow, wide, NAMES, access_filter("own", "Selector", OWN))
    assert [site.client().may_subscribe(f"{root}/{part}/+", share=name) for part in "abc"] == [False, False, True]
