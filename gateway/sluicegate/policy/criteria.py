"""Deciding whether a client is one of those that some criteria describe."""

from collections.abc import Iterable, Iterator

from sluicegate.identity import Client
from sluicegate.policy.matching import Wildcard
from sluicegate.policy.patterns import Pattern, Syntax, Unbound
from sluicegate.resources.clients import ClientCriteria, address_range
from sluicegate.resources.faults import FieldPath


def criteria_patterns(spec: ClientCriteria) -> Iterator[tuple[FieldPath, tuple[str, ...], Syntax]]:
    """Each list of patterns in the criteria, with its field."""
    if spec.client_ids:
        yield ("clientIDs",), spec.client_ids, Syntax.NAME
    for field, texts in (
        ("userIDs", spec.user_ids),
        ("groupIDs", spec.group_ids),
        ("commonNames", spec.common_names),
        ("subjectAltNames", spec.subject_alt_names),
        ("fingerprints", spec.fingerprints),
        ("virtualHosts", spec.virtual_hosts),
    ):
        if texts:
            yield (field,), texts, Syntax.FIXED_NAME
    for claim, texts in (spec.claims or {}).items():
        yield ("claims", claim), texts, Syntax.FIXED_NAME


class _Names:
    """One list of patterns. Literals are looked up, so a long list of them costs no more than a short one."""

    __slots__ = ("literals", "patterns")

    def __init__(self, texts: Iterable[str], syntax: Syntax) -> None:
        patterns = [Pattern(text, syntax) for text in texts]
        self.literals = frozenset(pattern.prefix for pattern in patterns if pattern.is_literal)
        self.patterns = tuple(pattern for pattern in patterns if not pattern.is_literal)

    def match(self, values: Iterable[str], client: Client) -> bool:
        present = [value for value in values if value]
        if not self.literals.isdisjoint(present):
            return True
        for pattern in self.patterns:
            try:
                if any(map(pattern.bind(client), present)):
                    return True
            except Unbound:
                continue
        return False


class Criteria:
    __slots__ = ("_qualified", "is_everyone", "names", "outer", "ranges", "spec")

    def __init__(self, spec: ClientCriteria, outer: "Criteria | None" = None) -> None:
        """`outer` are a delegation's, which must hold as well."""
        self.spec, self.outer = spec, None if outer and outer.is_everyone else outer
        self.names = {path: _Names(texts, syntax) for path, texts, syntax in criteria_patterns(spec)}
        # Only a pattern with a colon sees the virtual host, or `ext-*` would match every user of one named `ext-1`.
        qualified = [text for text in spec.user_ids or () if ":" in text]
        self._qualified = _Names(qualified, Syntax.FIXED_NAME) if qualified else None
        ids = self.names.get(("clientIDs",))
        if ids and any(pattern.tokens == (Wildcard.ANY,) for pattern in ids.patterns):
            del self.names["clientIDs",]
        self.ranges = tuple(
            (low.version, int(low), int(high)) for low, high in map(address_range, spec.addresses or ())
        )
        self.is_everyone: bool = not (self.names or self.outer) and spec.model_fields_set == {"client_ids"}

    @property
    def specs(self) -> tuple[ClientCriteria, ...]:
        return (self.spec, self.outer.spec) if self.outer else (self.spec,)

    def unmet(self, client: Client) -> str:
        """The first criterion that the client does not meet, or "" if it meets them all."""
        if self.outer and (criterion := self.outer.unmet(client)):
            return criterion
        for path, names in self.names.items():
            if not (
                names.match(criterion_values(client, path), client)
                or (path == ("userIDs",) and self._qualifies(client))
            ):
                return ".".join(map(str, path))
        spec, address = self.spec, None if client.foreign_origin else client.address
        if self.ranges and not (
            address and any(v == address.version and low <= int(address) <= high for v, low, high in self.ranges)
        ):
            return "addresses"
        if spec.protocols and client.protocol not in spec.protocols:
            return "protocols"
        if spec.listeners and client.listener not in spec.listeners:
            return "listeners"
        if spec.anonymous is not None and spec.anonymous == bool(client.user):
            return "anonymous"
        return ""

    def _qualifies(self, client: Client) -> bool:
        return self._qualified is not None and self._qualified.match((client.qualified_user,), client)


def criterion_values(client: Client, path: FieldPath) -> Iterable[str]:
    match path[0]:
        case "clientIDs":
            return (client.id,)
        case "userIDs":
            return (client.user,)
        case "groupIDs":
            return client.groups
        case "commonNames":
            return (client.common_name,)
        case "subjectAltNames":
            return client.alt_names
        case "fingerprints":
            return (client.fingerprint,)
        case "virtualHosts":
            return (client.virtual_host,)
    name = str(path[1])
    if name in ("scope", "scp") and isinstance(scopes := client.claim(name), str):  # RFC 8693, 4.2
        return scopes, *scopes.split()
    return client.claim_values(name)
