"""A run of messages that are alike is read once. Whatever differs in it must still be noticed."""

import pytest
from pamqp.commands import Basic, Confirm

from support.amqp import publish
from support.amqp_engine import Played, amqp_revision, delivery
from support.manifests import messaging_policy

OPEN = messaging_policy("p", queue="q", actions=["Send", "Receive"])
USUAL = publish("q", headers={"AA": "x"})


@pytest.mark.parametrize(
    "odd",
    [publish("r", headers={"AA": "x"}), publish("q", headers={"CC": "x"}), USUAL[:-1] + b"\0"],
    ids=["key", "header", "frame end"],
)
def test_a_publish_of_the_same_size_is_still_judged(odd):
    played = Played(amqp_revision(OPEN)).connect().says(4 * USUAL, odd, USUAL)
    assert played.broker.names().count("Basic.Publish") == played.host.enforcer.records.published.forwarded == 4


def test_each_publish_of_a_run_is_confirmed():
    played = Played(amqp_revision(OPEN)).connect().says(Confirm.Select()).hears(Confirm.SelectOk())
    played.says(5 * USUAL).hears(Basic.Ack(5, multiple=True))
    assert played.client.settlements() == [("Basic.Ack", 5, True)]


def test_deliveries_of_a_run_are_renumbered_and_one_for_another_consumer_is_not_among_them():
    played = Played(amqp_revision(OPEN)).connect().consume()
    played.hears(*(delivery(number, tag="d" if number == 4 else "c") for number in range(1, 8)))
    assert [(each.consumer_tag, each.delivery_tag) for each in played.client.take()] == [("c", n) for n in range(1, 7)]
    assert played.says(Basic.Ack(6)).broker.settlements() == [("Basic.Ack", 7, False)]


def test_a_run_ends_with_the_clients_window():
    played = Played(amqp_revision(OPEN, messaging_policy("t", "#", "Subscribe"))).connect()
    played.says(Basic.Qos(prefetch_count=3)).hears(Basic.QosOk()).client.take()
    played.broker.take()
    played.consume("amq.rabbitmq.reply-to").hears(*(delivery(number) for number in range(1, 8)))
    assert len(played.client.take()) == 3
