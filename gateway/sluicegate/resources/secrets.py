"""Which Secrets an endpoint needs."""

from sluicegate.resources.endpoint import EndpointSpec


def secret_names(spec: EndpointSpec) -> tuple[str, ...]:
    names = [spec.broker.credentials_secret_name, spec.state.redis_secret_name]
    for listener in spec.listeners:
        if listener.tls:
            names += [listener.tls.secret_name, listener.tls.client_ca_secret_name]
    for link in spec.broker.links.values():
        if link.tls:
            names += [link.tls.secret_name, link.tls.ca_secret_name]
    for issuer in spec.authentication.jwt:
        names += [issuer.secret_name, issuer.ca_secret_name]
    if spec.telemetry:
        names += [spec.telemetry.otlp.ca_secret_name, spec.telemetry.otlp.headers_secret_name]
    return tuple(sorted({name for name in names if name}))
