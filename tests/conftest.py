"""Fixtures for every test. The rig behind them is in `support`."""

import hypothesis
import pytest

pytest.register_assert_rewrite("support", "conformance.rig")

from support.gateway import supervised  # noqa: E402
from support.mosquitto import Mosquitto  # noqa: E402
from support.mqtt import V5, V31, V311, ScriptedBroker  # noqa: E402

# The same examples on every run, and no verdict that depends on how busy the machine is.
hypothesis.settings.register_profile(
    "quick",
    max_examples=100,
    derandomize=True,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps a file's tests on one worker, so that the servers which they share start once."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))


@pytest.fixture(scope="session")
def running(tmp_path_factory, request):
    """Finds a server that the whole run shares, starting it if this is the first time."""
    found = {}

    def find(name, start):
        if name not in found:
            manager = start(tmp_path_factory.mktemp(name))
            found[name] = manager.__enter__()
            request.addfinalizer(lambda: manager.__exit__(None, None, None))
        return found[name]

    return find


@pytest.fixture
def broker(tmp_path):
    """A running Mosquitto that admits anyone. Call `start` again for other settings."""
    with Mosquitto(tmp_path / "mosquitto") as mosquitto:
        yield mosquitto.start()


@pytest.fixture
def gateway(tmp_path, broker):
    """A gateway before `broker`. Call `start` with the resources."""
    with supervised(tmp_path / "gateway", broker.port) as gateway:
        yield gateway


@pytest.fixture
def observer(broker):
    """A client of the broker itself, subscribed to everything: it sees what got through the gateway."""
    return broker.subscriber("observer", "#", qos=2)


@pytest.fixture
def source(broker):
    """A client of the broker itself, whose messages meet the gateway only on delivery."""
    return broker.client("source")


@pytest.fixture
def scripted_broker():
    with ScriptedBroker() as broker:
        yield broker


@pytest.fixture(params=[V5, V311, V31], ids=["v5", "v3.1.1", "v3.1"])
def version(request):
    """Each version of MQTT."""
    return request.param
