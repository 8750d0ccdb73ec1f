"""From HTTP's requests to operations, and which of the broker's protocols carries each."""

from collections.abc import Sequence

from sluicegate.dialects.subscriptions import FilterSyntaxError, Subject
from sluicegate.enforcement.operations import Subscribe, parse_subscribe
from sluicegate.engine.decisions import Cause, Refusal, denied, failed
from sluicegate.engine.revision import Revision
from sluicegate.protocols import registry
from sluicegate.protocols.driver import BrokerDriver
from sluicegate.resources.vocabulary import Action, Space

DEFAULT_QOS = 1
WILDCARD_TOPIC = failed("a topic to publish to holds no wildcard", Cause.MALFORMED)


def carrier_for(revision: Revision, action: Action, space: Space) -> BrokerDriver | Refusal:
    driver = registry.carrier(revision, space)
    if driver is None:
        return failed("queues need a broker that speaks STOMP or AMQP, and the endpoint has none", Cause.UNSUPPORTED)
    if action is Action.SUBSCRIBE and not driver.follows_topics:
        return failed("getting and following topics need a broker that speaks MQTT", Cause.UNSUPPORTED)
    return driver


def subscribe_of(text: str, rules: Sequence[str]) -> Subscribe | Refusal:
    try:
        request = parse_subscribe(text, rules)
    except FilterSyntaxError as error:
        return failed(str(error), Cause.MALFORMED)
    if isinstance(request, Subscribe) and request.subject.share is not None:
        return denied("HTTP acknowledges nothing, so it cannot take a share of a group's messages", Cause.MALFORMED)
    return request


def browse_of(revision: Revision, driver: BrokerDriver, queue: str, rules: Sequence[str]) -> Subscribe | Refusal:
    return driver.browsing(revision, queue) or Subscribe(queue, Subject(queue, space=Space.QUEUE, browses=True), rules)
