import ssl

from sluicegate_operator.cluster.kopf_client import Login


def test_the_api_server_is_verified_but_not_by_the_strict_rules(monkeypatch):
    default = ssl.create_default_context

    def strict(*arguments, **options):
        """As from Python 3.13."""
        context = default(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    context = Login(server="https://kubernetes.invalid").as_ssl_context()
    assert not context.verify_flags & ssl.VERIFY_X509_STRICT
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
