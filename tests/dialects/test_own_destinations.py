"""A wildcard does not match the broker's own destinations, and the tools know it."""

import pytest

from sluicegate.analysis.check import check
from sluicegate.analysis.diff import compare
from sluicegate.engine.decisions import Refusal
from sluicegate.resources.vocabulary import Action, Space
from support.engine import authorizer
from support.manifests import messaging_policy
from support.stomp_site import queue_policy
from support.tools import manifests_of, revision_of

ACTIVEMQ = {"broker": {"flavor": "ActiveMQ", "stomp": {"port": 1}, "mqtt": {"port": 2}}}


@pytest.mark.parametrize(
    ("pattern", "name", "granted"),
    [
        ("*", "ActiveMQ.DLQ", False),
        ("Active*", "ActiveMQ.DLQ.Queue.payroll", False),
        ("*.DLQ", "ActiveMQ.DLQ", False),
        ("*", "activemq.STAT\u0131STICS.Destination.payroll", False),
        ("ActiveMQ.*", "ActiveMQ.scheduler.management2", False),
        ("*", "ActiveMQ.Orders", True),
        ("*", "my.ActiveMQ.DLQ", True),
        ("ActiveMQ.*", "ActiveMQ.DLQ", True),
        ("ActiveMQ.Advisory.*", "ActiveMQ.Advisory.Connection", True),
        ("ActiveMQ.Scheduler.Management", "ActiveMQ.Scheduler.Management", True),
    ],
)
def test_only_a_pattern_that_names_them_reaches_them(pattern, name, granted):
    policies = queue_policy("q", pattern), messaging_policy("t", pattern.replace(".", "/"))
    grant = authorizer(*policies, **ACTIVEMQ).grant
    answers = grant(Action.RECEIVE, Space.QUEUE, name), grant(Action.PUBLISH, Space.TOPIC, name.replace(".", "/"))
    assert [not isinstance(answer, Refusal) for answer in answers] == [granted] * 2


@pytest.mark.parametrize(
    ("later", "adds"), [("ActiveMQ.DLQ", True), ("ActiveMQ.Statistics.*", True), ("activemq.statistics.*", False)]
)
def test_check_and_diff_know_what_a_wildcard_leaves_out(later, adds):
    wide, named = queue_policy("wide", "*"), queue_policy("named", later)
    found = {
        (str(each.code), each.fault.resource.partition("/")[2]) for each in check(manifests_of(wide, named, **ACTIVEMQ))
    }
    assert ("meaning-changed", "wide") in found
    assert bool(found & {("shadowed", "named"), ("unused", "named")}) is not adds
    assert compare(revision_of(wide, **ACTIVEMQ), revision_of(wide, named, **ACTIVEMQ)).widens is adds
