"""What each broker makes of a destination."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.dialects import DIALECTS
from sluicegate.dialects.base import Unsupported
from sluicegate.resources.vocabulary import Space

FLAVORS = {name: DIALECTS[name] for name in ("ActiveMQ", "RabbitMQ")}
ACTIVEMQ, RABBITMQ = FLAVORS.values()


@pytest.mark.parametrize(
    ("flavor", "written", "space", "name"),
    [
        (ACTIVEMQ, "orders", "queue", "orders"),
        (ACTIVEMQ, "/queue/a.b/c", "queue", "a.b/c"),
        (ACTIVEMQ, "/topic/a.*.>", "topic", "a/+/#"),
        (ACTIVEMQ, "/topic/a/b.c", "topic", "a.b/c"),
        (RABBITMQ, "orders", "queue", "orders"),
        (RABBITMQ, "/amq/queue/a%2Fb", "queue", "a/b"),
        (RABBITMQ, "/reply-queue/orders", "queue", "orders"),
        (RABBITMQ, "/queue/a%2fb,* ", "queue", "a%2fb,* "),
        (RABBITMQ, "/topic/a.*.#", "topic", "a/+/#"),
    ],
)
def test_destinations_resolve_to_the_names_that_policies_use(flavor, written, space, name):
    destination = flavor.resolve(written, wildcards=True)
    assert (destination.space, destination.name) == (space, name)


@pytest.mark.parametrize(
    ("flavor", "written"),
    [
        *((flavor, text) for flavor in FLAVORS.values() for text in ("", "/queue/", "/queue/a\n", "/other/a")),
        *((flavor, f"/topic/{text}") for flavor in FLAVORS.values() for text in ("a*", "a.+", "a#")),
        *((ACTIVEMQ, f"/queue/{text}") for text in ("a,b", "a ", "a. b", "a..b", "a?b=c", ">", "a.*", "topic://a")),
        *((ACTIVEMQ, text) for text in ("/topic/>.a", "/temp-queue/a,b", "/queue/Consumer.A.VirtualTopic.B")),
        *((RABBITMQ, text) for text in ("/exchange//a", "/topic/#.a", "/topic/a%2Fb", "/queue/a/b", "x" * 256)),
        *(
            (RABBITMQ, f"/amq/queue/{text}")
            for text in ("amq.gen-1", "mqtt-subscription-aqos1", "stomp-subscription-1")
        ),
    ],
    ids=lambda value: getattr(value, "name", value)[:40],
)
def test_what_could_lead_elsewhere_is_refused(flavor, written):
    with pytest.raises(Unsupported):
        flavor.resolve(written, wildcards=True)


@given(
    st.sampled_from(list(FLAVORS)), st.sampled_from([Space.QUEUE, Space.TOPIC]), st.text("ab./%2F*+#>, ", max_size=6)
)
def test_a_name_is_spelled_as_itself_or_not_at_all(name_of_flavor, space, name):
    flavor = FLAVORS[name_of_flavor]
    with contextlib.suppress(Unsupported):
        written = flavor.spell(space, name)
        expected = DIALECTS[name_of_flavor].topic(name) if space is Space.TOPIC else name
        assert flavor.resolve(written).name == expected


def test_a_selector_may_not_read_content():
    ACTIVEMQ.plan("/topic/a", {"id": "1", "selector": "xpaths > 1"})
    with pytest.raises(Unsupported, match="selector"):
        ACTIVEMQ.plan("/topic/a", {"id": "1", "selector": "a = 1 OR xPath\n'//pin[. > 5000]'"})


def test_every_spelling_of_a_lasting_subscription_counts_as_durable():
    assert ACTIVEMQ.plan("/topic/a", {"id": "1", "activemq.subcriptionName": "s"}).durable
    for header in ({"durable": "True"}, {"persistent": "true"}, {"auto-delete": "False"}, {"auto-delete": "no"}):
        assert RABBITMQ.plan("/topic/a", {"id": "1"} | header).durable
    assert not RABBITMQ.plan("/topic/a", {"id": "1", "durable": "false"}).durable


@pytest.mark.parametrize("topic", ["a,b", "a?b=c", "a ", "\ta"])
def test_an_mqtt_topic_that_activemq_would_change_is_refused(topic):
    assert DIALECTS["ActiveMQ"].objection(topic) and not DIALECTS["Generic"].objection(topic)
