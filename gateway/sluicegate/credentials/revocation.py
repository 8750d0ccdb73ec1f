"""The revocation lists in the Secrets of client authorities. Only a newer, sound list ever takes an entry back."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from sluicegate.credentials.secrets import SecretError, Secrets
from sluicegate.engine.revision import Revision
from sluicegate.resources.faults import Fault

if TYPE_CHECKING:
    from sluicegate.credentials.revocation_lists import RevocationList

_BEGINNING = re.compile(rb"(?=-----BEGIN X509 CRL)")


@dataclass(slots=True)
class _Held:
    """What one Secret's lists have said."""

    read_from: tuple[bytes, bytes | None] | None = None
    serials: frozenset[str] | None = None  # None until the Secret has been read without a problem
    by_issuer: dict[str, tuple[datetime, frozenset[str]]] = field(default_factory=dict)  # each with its list's date
    problems: list[str] = field(default_factory=list)
    ends: list[tuple[str, datetime]] = field(default_factory=list)  # where each list is, and when it expires

    def take(self, lists: "list[RevocationList]") -> None:
        now = datetime.now(UTC)
        self.ends = [(each.place, each.expires) for each in lists if each.expires]
        is_sound = not self.problems and all(end > now for _, end in self.ends)
        for issuer in {each.issuer for each in lists}:
            own = [each for each in lists if each.issuer == issuer]
            issued, serials = max(each.issued for each in own), frozenset[str]().union(*(each.serials for each in own))
            if (earlier := self.by_issuer.get(issuer)) and not (is_sound and issued > earlier[0]):
                issued, serials = max(issued, earlier[0]), serials | earlier[1]
            self.by_issuer[issuer] = issued, serials
        if self.serials is not None or not self.problems:
            self.serials = frozenset[str]().union(*(serials for _, serials in self.by_issuer.values()))


class Revocations:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._held: dict[str, _Held] = {}
        self.expired: list[Fault] = []  # such a list is only reported, so that it cannot keep a gateway from starting

    @property
    def serials(self) -> Mapping[str, frozenset[str]]:
        """What is revoked, by Secret. One is left out while that is not known."""
        return {secret: held.serials for secret, held in self._held.items() if held.serials is not None}

    def follow(self, revision: Revision) -> list[Fault]:
        """Read the Secrets again. Returns the lists that cannot be used."""
        unusable, expired, now = list[Fault](), list[Fault](), datetime.now(UTC)
        listeners = enumerate(revision.spec.listeners)
        needed = {name: at for at, each in listeners if each.tls and (name := each.tls.client_ca_secret_name)}
        for secret, position in needed.items():
            held = self._held.setdefault(secret, _Held())
            self._refresh(secret, held)
            fault, path = revision.bundle.endpoint.fault, ("listeners", position, "tls", "clientCASecretName")
            effect = "no certificate is accepted" if held.serials is None else "what was revoked stays revoked"
            unusable += (fault(path, problem, f"until it is mended, {effect}") for problem in held.problems)
            expired += (
                fault(path, f"{place} expired at {end:%FT%TZ}", "issue a new one; its entries still count")
                for place, end in held.ends
                if end <= now
            )
        self.expired = expired
        return unusable

    def _refresh(self, secret: str, held: _Held) -> None:
        try:
            authorities = self._secrets.read(secret, "ca.crt")
        except SecretError:
            return  # the keyring reports it
        try:
            separate = self._secrets.read_optional(secret, "ca.crl")
        except SecretError as error:
            held.read_from, held.problems = None, [str(error)]
            return
        if held.read_from == (authorities, separate):
            return
        held.read_from, held.problems, lists = (authorities, separate), [], []
        for key, encoded in _encoded_lists(authorities, separate):
            from sluicegate.credentials.revocation_lists import read_list  # loads cryptography

            try:
                lists.append(read_list(f"the revocation list in {key} of Secret {secret!r}", encoded, authorities))
            except SecretError as error:
                held.problems.append(str(error))
        held.take(lists)


def _encoded_lists(authorities: bytes, separate: bytes | None) -> Iterator[tuple[str, bytes]]:
    yield from (("ca.crt", block) for block in _BEGINNING.split(authorities)[1:])
    if separate is not None:
        yield from (("ca.crl", block) for block in _BEGINNING.split(separate)[1:] or [separate])
