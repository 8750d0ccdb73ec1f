"""Faults in manifests, and warnings about what is valid but probably not meant."""

from collections.abc import Iterable, Iterator

from sluicegate.analysis.check import blocks, competition, content, identities, order, patterns, routing, teams, upgrade
from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.analysis.revisions import all_faults, parse_tests
from sluicegate.engine.bundle import Bundle, gather
from sluicegate.engine.revision import Revision
from sluicegate.engine.teams import with_teams
from sluicegate.engine.validation import conflicts
from sluicegate.resources.client_block import ClientBlockSpec
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault
from sluicegate.resources.manifests import Manifests, Resource
from sluicegate.resources.values import Model
from sluicegate.resources.vocabulary import API_VERSION

__all__ = ["Code", "Finding", "check", "warnings_for"]


def check(manifests: Manifests, endpoint: str | None = None) -> list[Finding]:
    """Invalid input gets no warnings. Raises InvalidInput if `endpoint` names none."""
    tests, faults = parse_tests(manifests)
    faults = all_faults(manifests) + faults
    if not faults and not manifests.resources and not tests:
        faults.append(Fault("there are no resources", f"name files that hold some of apiVersion {API_VERSION}"))
    if not faults:
        endpoints = [manifests.endpoint(endpoint)] if endpoint else list(manifests.all(EndpointSpec))
        bundles = [with_teams(gather(manifests, each), manifests) for each in endpoints]
        faults = [fault for bundle in bundles for fault in (*bundle.unseen, *conflicts(bundle))]
    if faults:
        return [Finding(Code.INVALID, fault) for fault in dict.fromkeys(faults)]

    findings = [Finding(Code.MISSING_REFERENCE, fault) for bundle in bundles for fault in bundle.missing]
    findings += (Finding(Code.NOT_ATTACHED, fault) for bundle in bundles for fault in bundle.detached)
    findings += () if endpoint else teams.unknown_endpoints(manifests)
    resources = bundles[0].resources if endpoint else manifests.resources
    for bundle in bundles:
        findings += _unaccepted((*_in_context(bundle), *teams.overlaps(bundle, manifests)), bundle.resources)
    for resource in resources:
        findings += _unaccepted(patterns.warnings(resource), [resource])
    names = {each.name for each in manifests.all(EndpointSpec)}
    for block in bundles[0].blocks if endpoint else manifests.all(ClientBlockSpec):
        findings += _unaccepted(blocks.warnings(block, names), [block])
    used = {id(resource) for bundle in bundles for resource in bundle.resources}
    used.update(map(id, teams.asking(manifests)))
    for resource in resources:
        if id(resource) not in used and Code.UNUSED not in resource.accepted_warnings:
            lister = "no endpoint, and no policy of one," if resource.kind == "AccessFilter" else "no endpoint"
            unused = f"{lister} lists it", "list it, or remove it"
            if isinstance(resource.spec, ClientBlockSpec):
                unused = "it holds on no endpoint", "give it the namespace and the name of one"
            findings.append(Finding(Code.UNUSED, resource.fault((), *unused)))
    return sorted(dict.fromkeys(findings), key=lambda finding: (finding.fault.file, finding.fault.line))


def warnings_for(resource: Resource[Model], others: Iterable[Resource[Model]] = ()) -> list[Finding]:
    """The warnings that storing one valid resource among the valid ones of its namespace would bring.

    Missing references and `unused` are left out, as resources arrive one at a time. An endpoint also gets the warnings
    of what it lists, as far as they depend on it.
    """
    manifests = Manifests([resource, *(other for other in others if str(other) != str(resource))])
    findings = _unaccepted(patterns.warnings(resource), [resource])
    for endpoint in manifests.all(EndpointSpec):
        bundle = gather(manifests, endpoint)
        if any(each is resource for each in bundle.resources) and not conflicts(bundle):
            about = None if endpoint is resource else resource
            found = _unaccepted(_in_context(bundle, about), bundle.resources)
            findings += (each for each in found if about is None or each.fault.resource == str(about))
    return [finding for finding in dict.fromkeys(findings) if finding.severity != "note"]


def _in_context(bundle: Bundle, about: Resource[Model] | None = None) -> Iterator[Finding]:
    """`about` allows the costly checks to pass over other resources."""
    revision = Revision(bundle)
    yield from order.warnings(revision, about)
    yield from identities.warnings(revision)
    yield from content.warnings(revision)
    yield from routing.warnings(revision)
    yield from competition.errors(revision)
    yield from upgrade.notes(revision)


def _unaccepted(findings: Iterable[Finding], resources: Iterable[Resource[Model]]) -> list[Finding]:
    accepted = {(str(resource), code) for resource in resources for code in resource.accepted_warnings}
    return [finding for finding in findings if (finding.fault.resource, finding.code) not in accepted]
