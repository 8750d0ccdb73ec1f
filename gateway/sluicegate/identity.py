"""Who is asking. Policies, filters and protocols all speak of this one type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address

Address = IPv4Address | IPv6Address


@dataclass(frozen=True, slots=True)
class Client:
    """What the gateway has established about a client. An empty string is a value that the client lacks."""

    id: str = ""
    user: str = ""
    groups: tuple[str, ...] = ()
    common_name: str = ""
    claims: Mapping[str, object] = field(default_factory=dict)
    address: Address | None = None
    protocol: str = "MQTT"
    listener: str = ""
    virtual_host: str = ""  # RabbitMQ's; other brokers have none
    qualified_user: str = ""  # `VHOST:USER`, where the broker reads a name so
    foreign_origin: str = ""  # of a web page that the listener does not trust, whose address is only its visitor's
    fingerprint: str = ""  # of its certificate: SHA-256, in lower-case hex
    alt_names: tuple[str, ...] = ()  # the DNS names, URIs and e-mail addresses in its certificate

    def claim(self, name: str) -> object:
        """The value of a token claim, or None. Dots in `name` may step into objects."""
        return _find_claim(self.claims, name)

    def claim_values(self, name: str) -> tuple[str, ...]:
        """A claim as text: one value for a scalar, several for a list."""
        claim = self.claim(name)
        values = claim if isinstance(claim, list | tuple) else [claim]
        return tuple(
            str(value).lower() if isinstance(value, bool) else str(value)
            for value in values
            if isinstance(value, str | int | float)
        )


def _find_claim(claims: Mapping[str, object], name: str) -> object:
    if name in claims:
        return claims[name]
    # Keys hold dots too, as in `kubernetes.io.namespace`, so every key that could be the first step is tried.
    for key, inner in claims.items():
        if isinstance(inner, Mapping) and name.startswith(key + "."):
            found = _find_claim(inner, name[len(key) + 1 :])
            if found is not None:
                return found
    return None


def holder_name(user: str, common_name: str, alt_names: tuple[str, ...] = ()) -> str:
    """To whom a client's ID belongs, or "" for nobody. It is part of the stored format."""
    name = common_name or min(alt_names, default="")
    return f"user:{user}" if user else f"name:{name}" if name else ""


def is_loopback(host: str) -> bool:
    try:
        return host.lower().removesuffix(".") == "localhost" or parse_address(host).is_loopback
    except ValueError:
        return False


def parse_address(text: str) -> Address:
    """An IP address without its zone; an IPv4-mapped address counts as IPv4."""
    address = ip_address(text.partition("%")[0])
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
