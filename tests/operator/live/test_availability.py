import base64
import ssl
from datetime import UTC, datetime

import pytest

from sluicegate_operator.plan import certificates
from support.kube import ENDPOINT, Namespace, pod
from support.kube_operator import HOME, NAME, Operator, compiled, unchecked
from support.kube_relay import Relay
from support.manifests import configuration, messaging_policy
from support.processes import LOOPBACK, eventually

SECRET = f"secret/{NAME}-webhook"


@pytest.fixture
def relay(plane):
    with Relay(plane) as relay:
        yield relay


def grant(space, *others):
    space.apply(*configuration(messaging_policy("p", "*"), *others))
    space.wait_for(ENDPOINT, "ResolvedRefs")


def wait_for_revocation(space, seconds=30):
    eventually(lambda: "p" not in compiled(space), "the revocation", seconds=seconds)


def shown_by(operator):
    return ssl.get_server_certificate((LOOPBACK, operator.webhook_port)).encode()


def test_while_the_operator_is_down_and_when_it_returns(plane, space):
    with Operator(plane) as operator:
        grant(space, unchecked(messaging_policy("kept", "good")))
        certificate = shown_by(operator)
        operator.stop()
        assert "inject.sluicegate.io" in space.refusal(pod())
        space.apply(pod("ordinary", None), unchecked(messaging_policy("kept", "${nope}")))
        space.kubectl("delete", "msgpol/p", "--timeout=10s")
        operator.start()
        wait_for_revocation(space)
        assert compiled(space)["kept"]["topic"] == "good"
        assert shown_by(operator) == certificate


def test_both_replicas_serve_webhooks_and_one_reconciles(plane, space):
    with Operator(plane) as first:
        eventually(lambda: first.metric("sluicegate_leader"), "a leader")
        with Operator(plane, leaseSeconds=6) as second:
            grant(space)
            assert second.metric("sluicegate_validations_total", outcome="allowed") >= 3
            assert (second.metric("sluicegate_leader"), second.metric("sluicegate_reconciles_total")) == (0, 0)
            assert shown_by(first) == shown_by(second)
            first.process.kill()
            space.kubectl("delete", "msgpol/p")
            wait_for_revocation(space, seconds=60)


def test_it_outlives_a_restart_of_the_api_server(plane, space):
    with Operator(plane):
        grant(space)
        plane.kill_server()
        plane.start_server()
        space.kubectl("delete", "msgpol/p")
        wait_for_revocation(space)


def test_it_converges_through_silent_watches_and_throttling_and_then_rests(plane, space, relay):
    with Operator(plane, server=relay.url, resyncSeconds=1) as operator:
        grant(space)
        relay.muted = True
        relay.throttles = lambda method, path: method == "PUT" and space.name in path and len(relay.throttled) < 2
        space.kubectl("delete", "msgpol/p")
        wait_for_revocation(space)
        assert len(relay.throttled) == 2
        space.wait_for(ENDPOINT, "ResolvedRefs", "BackendNotFound")

        def wait_for_a_full_list():
            before = operator.metric("sluicegate_last_resync_timestamp_seconds")
            eventually(lambda: operator.metric("sluicegate_last_resync_timestamp_seconds") > before, "a full list")

        wait_for_a_full_list()
        relay.writes.clear()
        wait_for_a_full_list()
        assert not [path for path in relay.writes if space.name in path or "/secrets" in path or "webhook" in path]

        relay.throttles = lambda method, path: True
        eventually(lambda: operator.get("/healthz")[0] == 503, "the liveness probe failing")
        relay.throttles = lambda method, path: False
        eventually(lambda: operator.get("/healthz")[0] == 200, "the recovery")


def test_it_outlives_watches_that_fail(plane, space, relay):
    relay.watch_faults = [401, 500, 429]
    with Operator(plane, server=relay.url) as operator:
        eventually(lambda: not relay.watch_faults, "the watch being retried")
        assert operator.admits()
        grant(space)
        space.kubectl("delete", "msgpol/p")
        wait_for_revocation(space, seconds=10)  # sooner than the next full list


def test_a_full_namespace_takes_only_small_edits(plane, space):
    def large(name):
        return messaging_policy(name, "t", except_=["x" * 1000] * 500)

    with Operator(plane, maxNamespaceMiB=1):
        grant(space)
        space.apply(large("a"), large("b"), flags=["--server-side"])
        space.wait_for("msgpol/b", "Accepted")
        assert "more than 1 MiB" in space.refusal(large("c"), "--server-side")
        space.apply(messaging_policy("p", "*", except_=["secret"]))


def test_an_ageing_or_deleted_certificate_is_replaced_and_no_review_fails(plane):
    home = Namespace(plane, HOME)
    ageing = certificates.renewed({}, [LOOPBACK], datetime.now(UTC) - certificates.LIFETIME * 0.9, {})
    data = {name: base64.b64encode(content).decode() for name, content in ageing.items()}
    with Operator(plane) as operator:

        def is_replaced(certificate):
            assert operator.admits()
            return shown_by(operator) not in (certificate, ageing["tls.crt"])

        first = shown_by(operator)
        plane.request("PATCH", f"/api/v1/namespaces/{HOME}/secrets/{NAME}-webhook", {"data": data})
        eventually(lambda: is_replaced(first), "a new certificate")
        second = shown_by(operator)
        home.kubectl("delete", SECRET)
        eventually(lambda: is_replaced(second), "another certificate")
        assert base64.b64decode(home.get(SECRET)["data"]["tls.crt"]) == shown_by(operator)
