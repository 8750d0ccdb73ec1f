from datetime import UTC, datetime

import pytest

from sluicegate_operator.plan.certificates import LIFETIME, renewed

NOW, HOSTS = datetime(2030, 1, 1, tzinfo=UTC), ["webhook.home.svc"]
FIRST = renewed({}, HOSTS, NOW, {})


def test_a_good_certificate_is_kept():
    assert renewed(FIRST, HOSTS, NOW + LIFETIME * 0.6, FIRST) is None


def test_renewal_trusts_both_certificates_and_no_older_one():
    second = renewed(FIRST, HOSTS, NOW + LIFETIME * 0.7, FIRST)
    third = renewed(second, HOSTS, NOW + LIFETIME * 1.4, second)
    assert third["ca.crt"] == third["tls.crt"] + second["tls.crt"]


@pytest.mark.parametrize(
    "files",
    [
        FIRST | {"tls.crt": b"garbage"},
        FIRST | {"tls.key": renewed({}, HOSTS, NOW, {})["tls.key"]},
        FIRST | {"ca.crt": b""},
        renewed({}, ["other.svc"], NOW, {}),
    ],
    ids=["unreadable", "wrong-key", "untrusted", "wrong-name"],
)
def test_an_unusable_certificate_is_replaced(files):
    assert renewed(renewed(files, HOSTS, NOW, {}), HOSTS, NOW, {}) is None
