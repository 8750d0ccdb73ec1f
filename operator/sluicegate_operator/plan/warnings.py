"""The warnings of `sluicegate check`, for one resource as it is applied."""

from collections.abc import Mapping

from sluicegate.analysis.check import warnings_for
from sluicegate.resources.manifests import Resource
from sluicegate.resources.values import Model
from sluicegate_operator import kinds
from sluicegate_operator.kinds import Kind, Object
from sluicegate_operator.plan.validation import validate_object

# Each review compiles its context anew, on the thread that revocations need too.
LARGEST_CONTEXT = 100
_MOST_WARNINGS = 20

Stored = Mapping[Kind, Mapping[str, Object]]


def warnings_about(resource: Resource[Model], stored: Stored) -> list[str]:
    """Among too many others, a resource gets only the warnings that need none of them."""
    context = _context(resource, stored)
    forms = (validate_object(obj).form for obj in context) if len(context) <= LARGEST_CONTEXT else ()
    findings = warnings_for(resource, [form.resource for form in forms if form])
    return [" ".join(str(finding).split()) for finding in findings[:_MOST_WARNINGS]]


def _context(resource: Resource[Model], stored: Stored) -> list[Object]:
    """The endpoints that use the resource, and all that they use. Read from the raw objects, which is cheap."""
    own = resource.manifest()
    objects = {
        kind: {**named, **({resource.name: own} if kind.name == resource.kind else {})}
        for kind, named in stored.items()
    }

    def listed(owner: Object, field: str, kind: Kind) -> list[Object]:
        return [objects[kind][name] for name in owner["spec"].get(field) or () if name in objects[kind]]

    found: dict[int, Object] = {}
    for endpoint in objects[kinds.ENDPOINT].values():
        policies = listed(endpoint, "messagingPolicies", kinds.MESSAGING_POLICY)
        filters = [each for owner in (endpoint, *policies) for each in listed(owner, "filters", kinds.ACCESS_FILTER)]
        used = [endpoint, *listed(endpoint, "connectionPolicies", kinds.CONNECTION_POLICY), *policies, *filters]
        if any(each is own for each in used):
            found |= {id(each): each for each in used if each is not own}
            if len(found) > LARGEST_CONTEXT:
                break
    return list(found.values())
