import pytest

from support.manifests import messaging_policy
from support.tools import revision_of

TOPICS = ("jobs", "jobs/7", "van/7/in", "van/7/out", "news")


@pytest.mark.parametrize(
    ("asking", "reported"),
    [
        ({"topic": "jobs/*"}, ["jobs", "jobs/7"]),
        ({"topic": "van/${UserID}/in"}, ["van/7/in"]),
        ({"subscription": "*", "actions": ["Receive"]}, ["news"]),
    ],
)
def test_only_topics_that_may_be_reported_are_noted(asking, reported):
    policy = messaging_policy("asking", "x", "Subscribe", disconnectedClientNotification=True)
    del policy["spec"]["topic"]
    policy["spec"] |= asking
    revision = revision_of(policy, messaging_policy("w", "*", "Publish"), messaging_policy("r", "news", "Subscribe"))
    assert [topic for topic in TOPICS if topic in revision.reported_topics] == reported
