"""Filters that the previous release ran differently."""

from collections.abc import Iterator

from sluicegate.analysis.check.content import has_declared_types
from sluicegate.engine.revision import Revision, stages_of
from sluicegate.filters.registry import is_built_in
from sluicegate.filters.selector import jms
from sluicegate.filters.selector.names import is_content
from sluicegate.filters.selector.syntax import Apply, Node, names_in, parse
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.faults import Fault, FieldPath
from sluicegate.resources.vocabulary import Stage

_Change = tuple[FieldPath, str, str]


def changed_filters(revision: Revision) -> Iterator[Fault]:
    for found in revision.bundle.filters:
        if found.name in revision.filters:
            yield from (found.fault(*change) for change in _changes(found.spec))


def changed_uses_of_filters(revision: Revision) -> Iterator[Fault]:
    seeing_more: dict[str, None] = {}
    for resource, policy in revision.sourced_policies:
        for step in revision.steps(policy, Stage.PUBLISH):
            if step.spec and Stage.PUBLISH not in revision.filters[step.name].stages:
                hint = "take it off the list if the broker is to get the content unchanged"
                yield resource.fault(("filters",), f"{step.name} did nothing here, and now runs at Publish", hint)
        steps = (s for stage in stages_of(policy) for owner in (None, policy) for s in revision.steps(owner, stage))
        names = [step.name for step in steps if step.scope and step.scope.formats and step.name not in seeing_more]
        is_settled = policy.spec.content_types or policy.spec.message_schema
        if names and not is_settled and not has_declared_types(revision, policy):
            seeing_more |= dict.fromkeys(names)
    for found in revision.bundle.filters:
        if found.name in seeing_more:
            hint = "declare in the endpoint's topics the types of what it is not meant for"
            yield found.fault((), "it now also sees content that has no label, or a wrong one", hint)


def _changes(spec: AccessFilterSpec) -> Iterator[_Change]:
    if spec.type in ("Contains", "Regex") and spec.query.endswith("\n"):
        hint = "to look for a line break, use a Regex with \\n"
        yield ("query",), "its final line break is no longer part of what is looked for", hint
    if not is_built_in(spec.type) and spec.on_error is None:
        yield (), "a fault in its plugin no longer drops the message", "to drop it, state onError: Drop"
    if spec.type == "Selector":
        yield from ((("query",), *change) for change in _selector_changes(parse(spec.query), spec.negate))


def _selector_changes(tree: Node, negate: bool) -> Iterator[tuple[str, str]]:
    names = list(names_in(tree))
    for name in names:
        if len(name.path) == 1 and (is_content(name) or (name.path[0] in jms.HEADERS and not name.is_quoted)):
            yield f"{name.path[0]} is now part of the message itself", f'write "{name.path[0]}" for the property'
    if _passed_unlike_types(tree, negate):
        yield "a value of another type no longer passes a negated comparison", "have publishers send the right type"
    if any(name.path == ("message", "retain") for name in names) and not any(map(is_content, names)):
        yield "it now judges the deletion of a retained message too", "add OR message.size = 0 to let deletions pass"


def _passed_unlike_types(node: Node, negated: bool) -> bool:
    if not isinstance(node, Apply) or node.operator == "IS NULL":
        return False
    if node.operator in ("AND", "OR", "NOT"):
        return any(_passed_unlike_types(each, negated != (node.operator == "NOT")) for each in node.operands)
    return negated != (node.operator in ("NOT IN", "NOT LIKE", "NOT MEMBER")) and any(map(is_content, names_in(node)))
