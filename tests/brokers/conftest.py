"""Tests against ActiveMQ and RabbitMQ. Each broker starts once for a run, and so does the gateway in front of it."""

import contextlib

import pytest

from support.activemq import ActiveMQ
from support.amqp_site import AmqpSite
from support.fetched import ActiveMQ6
from support.gateway import supervised
from support.rabbitmq import RabbitMQ
from support.stomp import unique
from support.stomp_site import StompSite

_FLAVORS = {"activemq": "ActiveMQ", "rabbitmq": "RabbitMQ"}


def pytest_generate_tests(metafunc):
    """A test that asks for `stomp_broker` runs on both, unless it also names one. A group keeps each on one worker."""
    named = [name for name in _FLAVORS if name in metafunc.fixturenames]
    if named or "stomp_broker" in metafunc.fixturenames:
        names = named[:1] or _FLAVORS
        cases = [pytest.param(name, marks=pytest.mark.xdist_group(_FLAVORS[name])) for name in names]
        if "activemq" in names:
            cases.append(pytest.param("activemq6", marks=[pytest.mark.xdist_group("ActiveMQ6"), pytest.mark.maven]))
        metafunc.parametrize("broker_name", cases)


@contextlib.contextmanager
def _gateway(folder):
    with supervised(folder, None) as gateway:
        gateway.add_secret("unused")  # so that it starts with a folder in which tests can put Secrets
        yield gateway


@pytest.fixture
def stomp_broker(running, broker_name):
    broker = running(broker_name, {"activemq": ActiveMQ, "activemq6": ActiveMQ6, "rabbitmq": RabbitMQ}[broker_name])
    yield broker if broker.process else broker.start()
    broker.close_clients()


@pytest.fixture
def activemq(stomp_broker):
    return stomp_broker


@pytest.fixture
def rabbitmq(stomp_broker):
    return stomp_broker


@pytest.fixture
def site(running, broker_name, stomp_broker):
    """The gateway before the broker. Call `serve` with the resources."""
    gateway = running(f"{broker_name}-gateway", _gateway)
    logged = len(gateway.output())
    yield StompSite(gateway, stomp_broker)
    print(gateway.output()[logged:][-4000:])  # pytest shows this only beside a failure.
    assert "Traceback" not in gateway.output()[logged:]


@pytest.fixture
def amqp(rabbitmq, site):
    """The same gateway, with an AMQP listener."""
    front = AmqpSite(site)
    yield front
    front.close_clients()


@pytest.fixture
def q():
    """A name of this test's own, for a queue or a topic."""
    return unique()
