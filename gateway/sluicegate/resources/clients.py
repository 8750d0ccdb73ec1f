"""Client criteria, as policies and `blockedClients` write them."""

import re
from ipaddress import IPv6Network, ip_network
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, StrictStr, model_validator

from sluicegate.identity import Address, parse_address
from sluicegate.resources.values import Model, Text
from sluicegate.resources.vocabulary import Protocol


def address_range(text: str) -> tuple[Address, Address]:
    """The first and last address of an address, a CIDR block or `low-high`."""
    try:
        if "/" in text:
            network = ip_network(text.strip(), strict=False)
            low, high = network[0], network[-1]
            if isinstance(network, IPv6Network) and network[0].ipv4_mapped:
                low, high = parse_address(str(low)), parse_address(str(high))
        else:
            first, dash, last = text.partition("-")
            low, high = parse_address(first.strip()), parse_address((last if dash else first).strip())
    except ValueError:
        raise ValueError(
            f"{text!r} is not an address; write 10.0.0.7, 10.0.0.0/8 or 10.0.0.1-10.0.0.9 (IPv6 works too)"
        ) from None
    if low.version != high.version or int(low) > int(high):
        raise ValueError(f"{text!r} is not a range; write the lower address first, both IPv4 or both IPv6")
    return low, high


def _check_range(text: str) -> str:
    address_range(text)
    return text


def _plain_fingerprint(text: str) -> str:
    digits = text.replace(":", "").lower()
    if not re.fullmatch("[0-9a-f]{64}", digits):
        raise ValueError(
            f"{text!r} is not a SHA-256 fingerprint; write the 64 hex digits from openssl x509 -fingerprint -sha256"
        )
    return digits


Fingerprint = Annotated[StrictStr, Field(max_length=200), AfterValidator(_plain_fingerprint)]
AddressRange = Annotated[StrictStr, Field(max_length=100), AfterValidator(_check_range)]
Addresses = Annotated[tuple[AddressRange, ...], Field(min_length=1, max_length=10_000)]
Patterns = Annotated[tuple[Text, ...], Field(min_length=1, max_length=10_000)]


class ClientCriteria(Model):
    """Which clients are meant. Every criterion given must hold; within a list, one entry must match."""

    client_ids: Patterns | None = Field(None, alias="clientIDs")
    """Patterns for the client ID; they may hold variables. `*` alone is everyone, with or without an ID."""
    user_ids: Patterns | None = Field(None, alias="userIDs")
    """Patterns for the verified user. An anonymous client matches none. On RabbitMQ, `VHOST:USER` names one too."""
    group_ids: Patterns | None = Field(None, alias="groupIDs")
    """Patterns for any one of the client's groups."""
    common_names: Patterns | None = None
    """Patterns for the common name in a verified client certificate."""
    subject_alt_names: Patterns | None = None
    """Patterns for any one of the DNS names, URIs and e-mail addresses in a verified client certificate."""
    fingerprints: Annotated[tuple[Fingerprint, ...], Field(min_length=1, max_length=10_000)] | None = None
    """SHA-256 fingerprints of verified client certificates, in hex. Colons and case do not count."""
    addresses: Addresses | None = None
    """Source addresses, each an address, a CIDR block or `low-high`, in IPv4 or IPv6."""
    protocols: Annotated[tuple[Protocol, ...], Field(min_length=1, max_length=len(Protocol))] | None = None
    """The protocols that the client may be speaking."""
    listeners: Patterns | None = None
    """Names of the listeners that the client may have come through."""
    virtual_hosts: Patterns | None = None
    """Patterns for RabbitMQ's virtual host, which is `/` where the client names none. Other brokers have none."""
    claims: Annotated[dict[Text, Patterns], Field(min_length=1, max_length=64)] | None = None
    """For each token claim named, patterns for its value. Dots in a name step into nested claims."""
    anonymous: StrictBool | None = None
    """`true` matches only clients without a verified user, `false` only those with one."""

    @model_validator(mode="after")
    def _needs_a_criterion(self) -> Self:
        if not self.model_fields_set:
            raise ValueError('needs at least one criterion; for everyone, write clientIDs: ["*"]')
        return self
