"""Mosquitto's ACL file as manifests.

Mosquitto judges a message by the first that matches of: the client's own `topic deny` lines, its other `topic` lines,
the `pattern deny` lines, and the other patterns. Policies only grant, so each denial becomes an `except` of the grants
that come after it. Mosquitto accepts any subscription and judges each delivery, which is what Narrow does.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest

from sluicegate.importers.conversion import BROKER_PORT, EVERYONE, Conversion, Object, literal
from sluicegate.importers.mosquitto_acl import ACCESS, VARIABLE, Acl, Rule, parse_acl
from sluicegate.importers.mosquitto_users import UserGrants
from sluicegate.resources.sources import Source

_VARIABLES = {"%c": "${ClientID}", "%u": "${UserID}"}
_WILDCARD_NAMES = ["*+*", "*#*"]
_BRIDGE_STATE = ("$SYS", "broker", "connection", "+", "state")  # all of $SYS that Mosquitto lets a client write


def convert(source: Source, generalize: bool = False) -> Conversion:
    """`generalize` gives the named users the same access in fewer policies. Raises InvalidInput."""
    acl, conversion = parse_acl(source), Conversion(source.name)
    _warn(acl, conversion)
    admitting = conversion.add("ConnectionPolicy", "everyone", {"clients": EVERYONE})
    named = UserGrants(conversion, generalize)
    policies = [*_section_policies(acl, conversion, named), *_pattern_policies(acl, conversion, named)]
    policies += named.generalized()
    if any("Subscribe" in ACCESS[rule.access] for rule in _all_rules(acl)):
        sharing = {"subscription": "*", "actions": ["Control", "Receive"], "clients": EVERYONE}
        policies.append(conversion.add("MessagingPolicy", "shared-subscriptions", sharing))
    endpoint: Object = {
        "listeners": [{"name": "mqtt", "protocol": "MQTT", "port": 1883}],
        "broker": {"mqtt": {"port": BROKER_PORT}},
        "authentication": {"passwords": "Broker"},
        "broadSubscriptions": "Narrow",
        "connectionPolicies": [admitting],
        "messagingPolicies": [name for name in policies if name],
    }
    if acl.patterns:
        endpoint["blockedClients"] = [{"clientIDs": _WILDCARD_NAMES}, {"userIDs": _WILDCARD_NAMES}]
    conversion.add("MessagingEndpoint", "mosquitto", endpoint)
    return conversion


def _all_rules(acl: Acl) -> list[Rule]:
    rules = (*acl.patterns, *(rule for section in acl.sections.values() for rule in section))
    return sorted(rules, key=lambda rule: rule.line)


def _warn(acl: Acl, conversion: Conversion) -> None:
    conversion.warn(
        "an ACL file does not say who may connect, so the manifests admit whoever the broker does",
        f"keep password_file and allow_anonymous at the broker, and have it listen on 127.0.0.1:{BROKER_PORT}",
    )
    conversion.warn(
        "a client is refused if it may not publish its will, where Mosquitto admits it and drops the will",
        "grant each will's topic, such as a bridge's $SYS/broker/connection/%c/state",
    )
    rules = _all_rules(acl)
    if not rules:
        conversion.warn("there are no rules, so nothing is granted")
    if acl.patterns:
        conversion.warn(
            "a client whose ID or name holds + or # is blocked, where Mosquitto only keeps it from the patterns; "
            "one whose ID or name holds / or * gets nothing from a pattern with that variable",
            line=acl.patterns[0].line,
        )
    for rule in rules:
        if rule.topic in ACCESS:
            conversion.warn(f"{rule.topic!r} is taken as a topic, as in Mosquitto", "was one left out?", rule.line)
        if not rule.is_pattern and (found := VARIABLE.search(rule.topic)):
            fate = "denies the whole level" if rule.access == "deny" else "is left out"
            message = f"{found[0]} is plain text in a topic line" + (
                f", and this one {fate}" if _is_inexpressible(rule) else ""
            )
            conversion.warn(message, f"a pattern line would make it {_VARIABLES[found[0]]}", rule.line)
        if rule.is_pattern and rule.access != "deny" and _has_variable_inside_a_level(rule):
            message = (
                f"the variable inside a level of {rule.topic} is filled in, as by Mosquitto 2.0; 2.1 may grant less"
            )
            conversion.warn(message, "give the variable a level of its own", rule.line)
        if _as_enforced(rule) != [rule]:
            message = f"Mosquitto refuses publishes to {rule.topic}, but for a bridge's state, and so do the manifests"
            conversion.warn(message, line=rule.line)


def _has_variable_inside_a_level(rule: Rule) -> bool:
    return any(VARIABLE.search(level) and level not in _VARIABLES for level in rule.topic.split("/"))


def _as_enforced(rule: Rule) -> list[Rule]:
    """What is left of a grant once Mosquitto has refused the publishes that no file can allow."""
    if "Publish" not in ACCESS[rule.access] or not rule.topic.startswith(("$SYS", "$share")):
        return [rule]
    writable = _among_bridge_states(rule.topic.split("/"))
    if writable == rule.topic:
        return [rule]
    reading = [replace(rule, access="read")] if rule.access == "readwrite" else []
    return [*reading, replace(rule, access="write", topic=writable)] if writable else reading


def _among_bridge_states(levels: list[str]) -> str | None:
    """The part of a topic filter that lies among the bridges' states."""
    if levels[-1] == "#":
        levels = [*levels[:-1], *_BRIDGE_STATE[len(levels) - 1 :]]
    pairs = list(zip(levels, _BRIDGE_STATE, strict=False))
    if len(levels) != len(_BRIDGE_STATE) or any(level != fixed and "+" not in (level, fixed) for level, fixed in pairs):
        return None
    return "/".join(fixed if level == "+" else level for level, fixed in pairs)


def _is_inexpressible(rule: Rule) -> bool:
    """A policy cannot name a level that is `%c` or `%u`, as that is nearly always a slip."""
    return not rule.is_pattern and not _VARIABLES.keys().isdisjoint(rule.topic.split("/"))


def _pattern(rule: Rule) -> str:
    if rule.is_pattern:
        return VARIABLE.sub(lambda found: _VARIABLES[found[0]], literal(rule.topic))
    return "/".join("+" if level in _VARIABLES else literal(level) for level in rule.topic.split("/"))


def _grants(rules: Iterable[Rule]) -> list[Rule]:
    granting = (rule for rule in rules if rule.access != "deny" and not _is_inexpressible(rule))
    return [grant for rule in granting for grant in _as_enforced(rule)]


def _denials(rules: Iterable[Rule]) -> list[Rule]:
    return [rule for rule in rules if rule.access == "deny"]


def _exceptions(grant: Rule, denials: Iterable[Rule], user: str | None = None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_pattern(denial) for denial in denials if _may_overlap(grant, denial, user)))


def _may_overlap(grant: Rule, denial: Rule, user: str | None) -> bool:
    granted = (
        grant.topic.replace("%u", user) if grant.is_pattern and user and not set(user) & set("%/+#") else grant.topic
    )
    if granted.startswith("$") and denial.topic[0] in "+#":
        return False
    for level, denied in zip_longest(granted.split("/"), denial.topic.split("/")):
        # In Mosquitto a client ID may hold slashes, so nothing is known of the levels after one.
        if "#" in (level, denied) or (denial.is_pattern and VARIABLE.search(denied or "")):
            return True
        if level is None or denied is None:
            return False
        if level != denied and "+" not in (level, denied) and not (grant.is_pattern and VARIABLE.search(level)):
            return False
    return True


def _policy(conversion: Conversion, who: str, grant: Rule, exceptions: Sequence[str], clients: Object) -> str | None:
    spec: Object = {"topic": _pattern(grant), "except": list(exceptions)} if exceptions else {"topic": _pattern(grant)}
    spec |= {"actions": list(ACCESS[grant.access]), "clients": clients}
    subject = VARIABLE.sub("own", grant.topic)
    return conversion.add("MessagingPolicy", f"{who} {grant.access} {subject}", spec, grant.line)


def _section_policies(acl: Acl, conversion: Conversion, named: UserGrants) -> list[str | None]:
    """Users with the same line, and the same denials of it, share a policy."""
    policies = []
    shared: dict[tuple[str, str, tuple[str, ...]], tuple[Rule, list[str]]] = {}
    for user, rules in acl.sections.items():
        denials = _denials(rules)
        for grant in _grants(rules):
            exceptions = _exceptions(grant, denials)
            if user is None:
                policies.append(_policy(conversion, "anonymous", grant, exceptions, {"anonymous": True}))
            else:
                shared.setdefault((grant.topic, grant.access, exceptions), (grant, []))[1].append(user)
    for (_, _, exceptions), (grant, users) in shared.items():
        policies += named.add(grant, _pattern(grant), exceptions, users)
    return policies


def _pattern_policies(acl: Acl, conversion: Conversion, named: UserGrants) -> list[str | None]:
    policies = []
    denials = _denials(acl.patterns)
    denied_to = {user: _denials(rules) for user, rules in acl.sections.items()}
    nameless = [*denied_to.pop(None, ()), *(denial for denial in denials if "%u" not in denial.topic)]
    for grant in _grants(acl.patterns):
        common = _exceptions(grant, denials)
        users_by_own: dict[tuple[str, ...], list[str]] = {}
        for user, rules in denied_to.items():
            users_by_own.setdefault(_exceptions(grant, rules, user), []).append(str(user))
        # Criteria cannot leave a user out, so the policy for all users must spare what is denied to any of them.
        anyones = tuple(dict.fromkeys(exception for own in users_by_own for exception in own))
        if anyones:
            message = f"users that the file does not name lose {', '.join(anyones[:5])}, which it denies only to others"
            conversion.warn(message, "give them a user line, and import again", grant.line)
        for own, users in users_by_own.items():
            if len(own) < len(anyones):
                policies += named.add(grant, _pattern(grant), (*common, *own), users)
        for_users, for_nameless = (*common, *anyones), _exceptions(grant, nameless)
        if "%u" in grant.topic or set(for_users) == set(for_nameless):
            policies.append(_policy(conversion, "all", grant, for_users, EVERYONE))
        else:
            policies.append(_policy(conversion, "users", grant, for_users, {"anonymous": False}))
            policies.append(_policy(conversion, "anonymous", grant, for_nameless, {"anonymous": True}))
    return policies
