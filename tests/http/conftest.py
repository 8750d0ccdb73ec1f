"""The tests of a module share one gateway, which each reloads with its own resources: starting one costs the most."""

import contextlib
import itertools
from collections import Counter

import pytest

from support.gateway import supervised
from support.manifests import messaging_policy
from support.processes import eventually, free_port
from support.web import Events, Web, serve_http


class Site:
    def __init__(self, gateway):
        self.gateway, self.port = gateway, serve_http(gateway)
        self.cleanup = contextlib.ExitStack()
        self.broker = None
        self._revisions = itertools.count()
        self._counted = {}

    def serve(self, *resources, broker=None, **settings):
        """Puts these in force, as a new revision even if they are the same. `broker` adds to the broker's fields."""
        mark = messaging_policy(f"mark-{next(self._revisions)}", "mark", "Subscribe")
        link = {"flavor": "Generic", "mqtt": {"port": self.broker.port} | (broker or {})}
        self.gateway.reload(*resources, mark, broker=link, **settings)
        return self

    def web(self, **headers):
        return self.cleanup.enter_context(Web(self.port, **headers))

    def events(self, path, **options):
        return self.cleanup.enter_context(Events(self.port, path, **options))

    def begin(self, broker):
        eventually(lambda: self.gateway.status()["connections"] == 0, "the last test's clients leaving")
        self.broker = broker
        self._counted = {stage: Counter(self.gateway.outcomes(stage)) for stage in ("publish", "deliver")}

    def outcomes(self, stage):
        """Of this test alone."""
        return dict(Counter(self.gateway.outcomes(stage)) - self._counted[stage])


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with supervised(tmp_path_factory.mktemp("gateway"), free_port()) as gateway:
        gateway.add_secret("keys")
        yield Site(gateway)


@pytest.fixture
def site(shared_site, broker):
    shared_site.begin(broker)
    with shared_site.cleanup:
        yield shared_site
