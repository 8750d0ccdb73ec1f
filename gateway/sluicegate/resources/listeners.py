"""The ports on which an endpoint accepts clients."""

from functools import cached_property
from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StrictStr, model_validator

from sluicegate.identity import Address
from sluicegate.resources.clients import Addresses, address_range
from sluicegate.resources.faults import FieldError
from sluicegate.resources.values import Model, Name, Port
from sluicegate.resources.vocabulary import Protocol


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

    @model_validator(mode="after")
    def _transport_fits(self) -> Self:
        if self.protocol is Protocol.HTTP and self.transport == "WebSocket":
            raise FieldError("transport", "WebSocket carries MQTT or STOMP, not HTTP; remove the field")
        return self
