"""The permissions and topic permissions of RabbitMQ's exported definitions as manifests.

One expression of RabbitMQ's covers queues and exchanges alike, so it becomes a policy for each.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sluicegate.importers.conversion import Conversion, Object, literal
from sluicegate.importers.rabbitmq_expressions import CLIENT_ID, Glob, convert_expression
from sluicegate.policy.patterns import Pattern, Syntax
from sluicegate.resources.documents import FileOrigin, TextFile
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.sources import Source
from sluicegate.resources.vocabulary import Action
from sluicegate.resources.yaml_reader import Unreadable

BROKER_PORT = 5673
_DEFAULT_EXCHANGE = "amq.default"  # as permissions name it
_LONGEST_EXPRESSION = 16_384
_FIELDS = {
    "permissions": ("user", "vhost", "configure", "write", "read"),
    "topic_permissions": ("user", "vhost", "exchange", "write", "read"),
}
_ALL = Glob("*")


@dataclass(frozen=True, slots=True)
class _Entry:
    fields: Mapping[str, str]
    line: int

    @property
    def owner(self) -> tuple[str, str]:
        return self.fields["user"], self.fields["vhost"]


@dataclass(frozen=True, slots=True)
class _Scope:
    """A queue pattern, or with `exchange` a topic pattern."""

    names: Glob
    exchange: str | None = None
    other_exchanges: tuple[str, ...] = ()


def convert(source: Source) -> Conversion:
    """Raises InvalidInput."""
    conversion, entries = Conversion(source.name), _read(source)
    conversion.warn(
        "users and their passwords stay with the broker, which goes on applying its own permissions too",
        f"have it listen on 127.0.0.1:{BROKER_PORT}",
    )
    topic_entries: dict[tuple[str, str], list[_Entry]] = {}
    for entry in entries["topic_permissions"]:
        topic_entries.setdefault(entry.owner, []).append(entry)
    admitted: dict[str, list[str]] = {}
    shared: dict[tuple[str, _Scope, tuple[Action, ...]], list[str]] = {}  # users with the same grant share a policy
    for entry in {entry.owner: entry for entry in entries["permissions"]}.values():
        user, host = entry.owner
        if user.startswith(f"{host}:"):
            message = f"user {user!r} is left out, as in userIDs that is another user's name in {host!r}"
            conversion.warn(message, "rename the user", entry.line)
            continue
        admitted.setdefault(host, []).append(user)
        actions: dict[_Scope, dict[Action, None]] = {}
        for scope, action in _grants(conversion, entry, topic_entries.get(entry.owner, [])):
            actions.setdefault(scope, {})[action] = None
        for scope, granted in actions.items():
            shared.setdefault((host, scope, tuple(granted)), []).append(user)
    admitting = [
        conversion.add("ConnectionPolicy", f"users of {_title(host)}", {"clients": _clients(host, users)})
        for host, users in admitted.items()
    ]
    policies = [_policy(conversion, *grant, users) for grant, users in shared.items()]
    endpoint: Object = {
        "listeners": [{"name": "amqp", "protocol": "AMQP", "port": 5672}],
        "broker": {"flavor": "RabbitMQ", "amqp": {"port": BROKER_PORT}},
        "authentication": {"passwords": "Broker"},
        "connectionPolicies": [name for name in admitting if name],
        "messagingPolicies": [name for name in policies if name],
    }
    conversion.add("MessagingEndpoint", "rabbitmq", endpoint)
    return conversion


def _read(source: Source) -> dict[str, list[_Entry]]:
    file = TextFile(source.name, source.text)
    try:
        documents = list(file.documents())
    except Unreadable as error:
        raise InvalidInput([Fault(error.message, error.hint, file=file.name, line=error.line)]) from None
    if len(documents) != 1 or not isinstance(document := documents[0], Mapping) or not document.get("permissions"):
        hint = "export the whole broker with rabbitmqctl export_definitions; one virtual host's export names no users"
        raise InvalidInput([Fault("holds no permissions of RabbitMQ", hint, file=file.name)])
    origin = FileOrigin(file, (0,))

    def invalid(message: str, hint: str, *path: str | int) -> InvalidInput:
        return InvalidInput([Fault(message, hint, field=path, file=file.name, line=origin.line(path))])

    entries: dict[str, list[_Entry]] = {kind: [] for kind in _FIELDS}
    for kind, names in _FIELDS.items():
        if not isinstance(listed := document.get(kind) or [], list):
            raise invalid("must be a list", "export the definitions again", kind)
        for position, fields in enumerate(listed):
            for name in names:
                if not isinstance(fields, Mapping) or not isinstance(fields.get(name), str):
                    raise invalid(f"needs {name} as text", f"give each of {', '.join(names)}", kind, position)
            entries[kind].append(_Entry(fields, origin.line((kind, position))))
    return entries


def _globs(conversion: Conversion, entry: _Entry, access: str) -> list[Glob]:
    (user, host), written = entry.owner, entry.fields[access]
    expression, is_key = written, "configure" not in entry.fields
    for variable, value in (("{username}", user), ("{vhost}", host), ("{client_id}", CLIENT_ID)) if is_key else ():
        expression = expression.replace(variable, value)
    fits = len(expression) <= _LONGEST_EXPRESSION
    globs, is_exact = convert_expression(expression, is_key) if fits else ([], False)
    if not is_exact:
        kept = f"only {', '.join(glob.pattern for glob in globs[:5])}" if globs else "nothing"
        message = f"patterns cannot say all of {written[:200]!r}, so {access} grants {user!r} in {host!r} {kept}"
        conversion.warn(message, "write the policies for what is missing", entry.line)
    return globs


def _grants(conversion: Conversion, entry: _Entry, on_topics: list[_Entry]) -> Iterator[tuple[_Scope, Action]]:
    configure, write, read = (_globs(conversion, entry, access) for access in ("configure", "write", "read"))
    if _matches(write, _DEFAULT_EXCHANGE):
        yield _Scope(_ALL), Action.SEND
    for globs, action in ((read, Action.RECEIVE), (configure, Action.CONFIGURE)):
        yield from ((_Scope(glob), action) for glob in globs)
    keys = {
        each.fields["exchange"]: {access: _globs(conversion, each, access) for access in ("write", "read")}
        for each in on_topics
    }
    # Configure on a topic lets a client route it elsewhere, which is reading it.
    for globs, action, access in (
        (write, Action.PUBLISH, "write"),
        (read, Action.SUBSCRIBE, "read"),
        (configure, Action.CONFIGURE, "read"),
    ):
        for glob in globs:
            narrowed = [name for name in keys if _matches([glob], name) and keys[name][access] != [_ALL]]
            others = (*map(literal, narrowed), *filter(None, [glob.exception]))
            if glob.pattern not in (_DEFAULT_EXCHANGE, *others):
                yield _Scope(_ALL, glob.pattern, others), action
            yield from ((_Scope(key, literal(name)), action) for name in narrowed for key in keys[name][access])
    user, host = entry.owner
    if any(not (_covers(read, glob) and _covers(write, glob)) for glob in configure):
        message = f"Configure lets {user!r} in {host!r} bind and purge too, which needed read or write at the broker"
        conversion.warn(message, "keep the broker's permissions, or narrow these policies", entry.line)
    if write and any(not _covers(configure, glob) for glob in read):
        message = (
            f"{user!r} in {host!r} needs Configure to bind or purge a shared queue, where read and write were enough"
        )
        conversion.warn(message, "grant it if the user does so", entry.line)


def _matches(globs: list[Glob], name: str) -> bool:
    return any(Pattern(glob.pattern, Syntax.FIXED_NAME).matches(name) and glob.exception != name for glob in globs)


def _covers(globs: list[Glob], other: Glob) -> bool:
    return other in globs or _matches(globs, other.pattern)


def _title(host: str) -> str:
    return "default" if host == "/" else host


def _clients(host: str, users: list[str]) -> Object:
    return {"userIDs": [literal(user) for user in users], "virtualHosts": [literal(host)]}


def _policy(
    conversion: Conversion, host: str, scope: _Scope, actions: tuple[Action, ...], users: list[str]
) -> str | None:
    names, clients = scope.names, _clients(host, users)
    spec: Object = {"queue": names.pattern}
    if scope.exchange is not None:
        others = {"exceptExchanges": list(scope.other_exchanges)} if scope.other_exchanges else {}
        spec = {"exchange": scope.exchange, **others, "topic": names.pattern}
    spec |= {"except": [names.exception]} if names.exception else {}
    if "${ClientID}" in names.pattern:  # the broker fills it in only for MQTT, whose clients name themselves
        clients |= {"clientIDs": ["*"], "protocols": ["MQTT"]}
    who = users[0] if len(users) == 1 else "users"
    title = f"{who} {_title(host)} {'queues' if scope.exchange is None else f'{scope.exchange} topics'} {names.pattern}"
    return conversion.add("MessagingPolicy", title, spec | {"actions": list(map(str, actions)), "clients": clients})
