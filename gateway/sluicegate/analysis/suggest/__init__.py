"""Manifests that grant what an access log shows as forwarded, and little more."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sluicegate.analysis.check import Code, check
from sluicegate.analysis.replay import Replay
from sluicegate.analysis.suggest.needs import Needs
from sluicegate.analysis.suggest.policies import connection_policies, messaging_policies, pattern_of
from sluicegate.analysis.suggest.skeleton import skeleton
from sluicegate.analysis.traffic import AccessLog, Identity
from sluicegate.engine.compiler import compile_revision
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client
from sluicegate.importers.conversion import Conversion, Object
from sluicegate.policy.templates import MOST_NAMES
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.loading import load_sources
from sluicegate.resources.manifests import ACCEPTED_WARNINGS, Manifests, Resource
from sluicegate.resources.sources import Source
from sluicegate.resources.vocabulary import Space

__all__ = ["suggest"]

_LISTS = {"ConnectionPolicy": "connectionPolicies", "MessagingPolicy": "messagingPolicies"}
_MOST_POLICIES = 20_000  # that an endpoint can list
_MOST_NAMED = 10  # in warnings of one kind


def suggest(log: AccessLog, base: Manifests | None = None, endpoint: str | None = None) -> Conversion:
    """With `base`, its endpoint and all that it lists, followed by the policies that it lacks. Raises InvalidInput."""
    revision = None if base is None else compile_revision(base, endpoint)
    name, needs = _gather(log, revision, endpoint)
    conversion = Conversion("")
    if base is None or revision is None:
        uses_queues = any(asked.space is Space.QUEUE for requests in needs.requests.values() for asked in requests)
        spec = skeleton(needs.requests, uses_queues) | ({"broadSubscriptions": "Narrow"} if needs.narrows else {})
        conversion.add("MessagingEndpoint", name or "suggested", spec)
        hint = "set its ports, broker and authentication, or give the real one with --base"
        conversion.warn("a log says little of the endpoint, so this one is a guess", hint)
        revision = compile_revision(_parsed(conversion))
    else:
        conversion.reserve((each.kind, each.name) for each in base.resources)
        conversion.reserve(
            (kind, each) for kind, key in _LISTS.items() for each in revision.spec.manifest().get(key, ())
        )
        conversion.manifests += map(_as_written, revision.bundle.resources)
        if revision.audit:
            conversion.warn("the endpoint is still in Audit mode", "set mode: Enforce once the policies are reviewed")
    _add_policies(conversion, revision, needs)
    if needs.narrows and revision.spec.broad_subscriptions != "Narrow":
        message = "the gateway accepted subscriptions that no policy covers, and only their deliveries are granted"
        conversion.warn(message, "set broadSubscriptions: Narrow")
    if needs.has_unknown_replies:
        message = "some messages name a reply-to that their sender may not use, and the log does not say which"
        conversion.warn(message, "grant it by hand; diff --traffic lists those messages as undecided")
    _warn_of_refusals(conversion, needs)
    return conversion


def _gather(log: AccessLog, base: Revision | None, endpoint: str | None) -> tuple[str, Needs]:
    """The needs of the endpoint that is named, or else of the log's only one."""
    wanted = base.name if base else endpoint and endpoint.rpartition("/")[2]
    found: dict[str, Needs] = {}
    records: dict[str, int] = {}
    for record in log:
        name = record.endpoint
        records[name] = records.get(name, 0) + 1
        if name == wanted or len(records) == 1:
            needs = found.get(name) or found.setdefault(name, Needs(base))
            needs.take(record)
    if wanted not in records:
        if len(records) > 1 or (endpoint and not base):
            problem = f"has no record of endpoint {wanted!r}" if wanted else "has records of several endpoints"
            raise InvalidInput(
                [Fault(f"the log {problem}", f"pick one of {', '.join(sorted(records)[:20])} with --endpoint")]
            )
        (wanted,) = records
    if others := log.records - records[wanted]:
        log.skipped["of other endpoints"] += others
        log.records -= others
    return wanted, found.get(wanted) or Needs(base)


def _add_policies(conversion: Conversion, revision: Revision, needs: Needs) -> None:
    replay, clients = Replay(revision), dict[Identity, Client]()
    for who in needs.requests:
        client = replay.login(who)[0].principal.client
        clients[who] = client if revision.spec.authentication.jwt else replace(client, claims={})
    drafts = {
        "ConnectionPolicy": list(connection_policies(clients[who] for who in needs.unadmitted)),
        "MessagingPolicy": list(
            messaging_policies([(clients[who], need) for who, need in needs], revision.dialect.reserved)
        ),
    }
    spec, kept = conversion.manifests[0]["spec"], len(conversion.manifests)
    for kind, key in _LISTS.items():
        if len(spec.get(key, ())) + len(drafts[kind]) > _MOST_POLICIES:
            problem = (
                f"the traffic needs {len(drafts[kind]):,} policies, and an endpoint lists at most {_MOST_POLICIES:,}"
            )
            raise InvalidInput(
                [Fault(problem, "write policies for the names that follow no identity, and give --base")]
            )
        added = [conversion.add(kind, title, policy) for title, policy in drafts[kind]]
        spec[key] = [*spec.get(key, ()), *filter(None, added)]
    _keep_refusals(conversion, kept, needs)
    _settle_findings(conversion, kept)


def _keep_refusals(conversion: Conversion, kept: int, needs: Needs) -> None:
    """A new policy's wildcard may take in what the log shows as denied. That becomes an exception."""
    refused = list(needs.refused())
    if not refused:
        return
    replay = Replay(compile_revision(_parsed(conversion)))
    specs = {
        each["metadata"]["name"]: each["spec"] for each in conversion.manifests[kept:] if "actions" in each["spec"]
    }
    gaps: dict[str, set[str]] = {}
    for who, asked in refused:
        decision = replay.verdict(who, asked).decision
        if decision and decision.policy and decision.policy.name in specs and decision.policy.destination.has_wildcards:
            gaps.setdefault(decision.policy.name, set()).add(pattern_of(decision.policy.space, asked.name))
    for name, patterns in gaps.items():
        specs[name]["except"] = sorted(patterns)[:MOST_NAMES]
        if len(patterns) > MOST_NAMES:
            conversion.warn(f"policy {name} grants more of what was denied than its except can list", "narrow it")


def _settle_findings(conversion: Conversion, kept: int) -> None:
    """Of the manifests after the first `kept`, drop those that never decide, and accept the others' warnings."""
    by_key = {f"{each['kind']}/{each['metadata']['name']}": each for each in conversion.manifests[kept:]}
    findings = [
        each for each in check(_parsed(conversion)) if each.fault.resource in by_key and each.severity != "note"
    ]
    shadowed = {each.fault.resource for each in findings if each.code is Code.SHADOWED}
    spec = conversion.manifests[0]["spec"]
    for kind, key in _LISTS.items():
        spec[key] = [name for name in spec[key] if f"{kind}/{name}" not in shadowed]
    conversion.manifests[kept:] = [each for key, each in by_key.items() if key not in shadowed]
    accepted: dict[str, dict[str, None]] = {}
    for finding in (each for each in findings if each.fault.resource not in shadowed):
        codes = accepted.setdefault(finding.fault.resource, {})
        codes[str(finding.code)] = None
        by_key[finding.fault.resource]["metadata"]["annotations"] = {ACCEPTED_WARNINGS: ",".join(codes)}
        if len(accepted) <= _MOST_NAMED:
            conversion.warnings.append(replace(finding.fault, file="", line=0))
    if accepted:
        hint = f"review each policy with the annotation {ACCEPTED_WARNINGS}"
        conversion.warn(f"the traffic needs what check warns of, in {len(accepted)} of the policies", hint)


def _warn_of_refusals(conversion: Conversion, needs: Needs) -> None:
    refusals = list(_refusals(Replay(compile_revision(_parsed(conversion))), needs))
    for refusal in refusals[:_MOST_NAMED]:
        conversion.warn(refusal)
    if len(refusals) > _MOST_NAMED:
        conversion.warn(f"so are {len(refusals) - _MOST_NAMED} more requests", "diff --traffic lists them")


def _refusals(replay: Replay, needs: Needs) -> Iterator[str]:
    for who, requests in needs.requests.items():
        for asked in requests:
            if refusal := replay.verdict(who, asked).refusal:
                request = f"{asked.action} {asked.name[:200]}".strip()
                name = who.user or who.common_name or who.client_id
                yield f"{request} by {name!r} is still refused: {refusal.reason}"


def _parsed(conversion: Conversion) -> Manifests:
    return load_sources([Source("suggested.json", json.dumps(conversion.manifests))])


def _as_written(resource: Resource[Any]) -> Object:
    manifest = resource.manifest()
    if resource.namespace:
        manifest["metadata"]["namespace"] = resource.namespace
    if resource.accepted_warnings:
        manifest["metadata"]["annotations"] = {ACCEPTED_WARNINGS: ",".join(sorted(resource.accepted_warnings))}
    return manifest
