"""The ports on which an endpoint accepts clients."""

from functools import cached_property
from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictStr, model_validator

from sluicegate.identity import Address
from sluicegate.resources.clients import Addresses, address_range
from sluicegate.resources.faults import FieldError
from sluicegate.resources.origins import ListedOrigin, covers
from sluicegate.resources.values import Model, Name, Port, Text
from sluicegate.resources.vocabulary import Protocol

TlsVersion = Annotated[
    Literal["1.2", "1.3"], BeforeValidator(lambda value: str(value) if isinstance(value, float) else value)
]


def _check_address(text: str) -> str:
    try:
        return str(ip_address(text))
    except ValueError:
        raise ValueError(f"{text!r} is not an IP address; write one such as 127.0.0.1, 0.0.0.0 or ::") from None


class ListenerTLS(Model):
    """TLS 1.2 or later towards clients."""

    secret_name: Name
    """The Secret that holds the server's `tls.crt` and `tls.key`. A rotated Secret takes effect by itself."""
    client_certificate: Literal["None", "Optional", "Required"] = "None"
    """Whether clients show a certificate. A verified one gives the common name, and its `O` values as groups."""
    client_ca_secret_name: Name | None = Field(None, alias="clientCASecretName")
    """The Secret whose `ca.crt` signs client certificates. Required unless `clientCertificate` is None."""
    min_version: TlsVersion = "1.2"
    """The oldest version of TLS that a client may use: 1.2 or 1.3."""
    ciphers: Text | None = None
    """The ciphers of TLS 1.2, as an OpenSSL list. Those of TLS 1.3 are fixed."""

    @model_validator(mode="after")
    def _ciphers_are_used(self) -> Self:
        if self.ciphers and self.min_version == "1.3":
            raise FieldError("ciphers", "would not be used, as those of TLS 1.3 are fixed; remove the field")
        return self

    @model_validator(mode="after")
    def _names_a_ca_when_needed(self) -> Self:
        if self.client_certificate != "None" and not self.client_ca_secret_name:
            raise FieldError("clientCertificate", "needs a CA to verify against; add clientCASecretName")
        if self.client_certificate == "None" and self.client_ca_secret_name:
            raise FieldError("clientCASecretName", "would not be used; set clientCertificate to Optional or Required")
        return self


class ProxyProtocol(Model):
    """PROXY protocol 1 or 2, by which a load balancer passes on the client's address."""

    trusted_addresses: Addresses
    """The load balancers: addresses, CIDR blocks or ranges. They must send a header, and nobody else may."""

    def trusts(self, address: Address) -> bool:
        version, number = address.version, int(address)
        return any(version == kind and low <= number <= high for kind, low, high in self._ranges)

    @cached_property
    def _ranges(self) -> tuple[tuple[int, int, int], ...]:
        return tuple((low.version, int(low), int(high)) for low, high in map(address_range, self.trusted_addresses))


class Listener(Model):
    """One port."""

    name: Name
    """Unique in the endpoint. Client criteria can refer to it."""
    protocol: Protocol
    """What clients speak here."""
    port: Port
    """The TCP port."""
    address: Annotated[StrictStr, Field(max_length=64), AfterValidator(_check_address)] | None = None
    """The address to listen on. Defaults to `--bind`, which in a pod is every address."""
    transport: Literal["TCP", "WebSocket"] = "TCP"
    """What carries MQTT or STOMP."""
    tls: ListenerTLS | None = None
    """Turns TLS on."""
    proxy_protocol: ProxyProtocol | None = None
    """Takes the client's address from a trusted load balancer."""
    origins: tuple[ListedOrigin, ...] = Field((), max_length=256)
    """Origins, besides this host, whose web pages may use their visitors' addresses and certificates."""

    def trusts(self, origin: str) -> bool:
        return any(covers(listed, origin) for listed in self.origins)

    @model_validator(mode="after")
    def _transport_fits(self) -> Self:
        if self.origins and self.protocol is not Protocol.HTTP and self.transport != "WebSocket":
            raise FieldError("origins", "would not be used; it belongs with HTTP or transport: WebSocket")
        if self.protocol in (Protocol.HTTP, Protocol.AMQP) and self.transport == "WebSocket":
            raise FieldError("transport", f"WebSocket carries MQTT or STOMP, not {self.protocol}; remove the field")
        return self
