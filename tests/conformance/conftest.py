"""Runs each test that asks for `site` over every adapter that has the capabilities which the test `needs`."""

import pytest

from conformance.rig.adapters import ADAPTERS, CAPABILITIES
from conformance.rig.site import Deployment, Site
from support.stomp import unique


def _marks(adapter):
    fetched = [pytest.mark.maven] * adapter.broker.is_fetched
    return [pytest.mark.conformance, pytest.mark.xdist_group(adapter.group), *fetched]


def pytest_generate_tests(metafunc):
    marks = list(metafunc.definition.iter_markers("needs"))
    wanted = {name for mark in marks for name in mark.args}
    unwanted = {mark.kwargs["without"] for mark in marks if mark.kwargs}
    assert wanted | unwanted <= CAPABILITIES.keys(), f"{metafunc.function.__name__} names an unknown capability"
    fitting = [each for each in ADAPTERS if wanted <= each.capabilities and not unwanted & each.capabilities]
    if not metafunc.definition.get_closest_marker("variants"):
        fitting = [each for each in fitting if not each.variant]
    assert fitting, f"no adapter can run {metafunc.function.__name__}"
    cases = [pytest.param(each, id=each.name, marks=_marks(each)) for each in fitting]
    metafunc.parametrize("adapter", cases)


@pytest.fixture
def site(adapter, running, tmp_path):
    """The adapter's gateway and broker. Call `serve` with the resources."""
    deployment = running(f"conformance-{adapter.name}", lambda folder: Deployment(folder, adapter.connection.protocol))
    with adapter.broker.provided(running, tmp_path) as broker, Site(adapter, deployment, broker) as site:
        yield site


@pytest.fixture
def name():
    """A name of this test's own, for whatever a shared broker keeps: queues, and durable or shared subscriptions."""
    return unique()
