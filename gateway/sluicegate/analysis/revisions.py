"""An input as the tools take it: judged once, however many endpoints it has, and with its PolicyTests."""

from typing import cast

from sluicegate.engine.compiler import valid_bundle
from sluicegate.engine.revision import Revision
from sluicegate.engine.validation import validate
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.manifests import TEST_KIND, Manifests, Resource
from sluicegate.resources.parsing import parse_resource
from sluicegate.resources.policy_test import PolicyTestSpec


def all_faults(manifests: Manifests) -> list[Fault]:
    return [*manifests.faults, *(fault for resource in manifests.resources for fault in validate(resource))]


def revision_of(manifests: Manifests, endpoint: Resource[EndpointSpec]) -> Revision:
    """For manifests without faults. Raises InvalidInput if the endpoint cannot enforce what it lists."""
    return Revision(valid_bundle(manifests, endpoint))


def parse_tests(manifests: Manifests) -> tuple[list[Resource[PolicyTestSpec]], list[Fault]]:
    """The PolicyTests that are valid, and the faults of the others."""
    tests: list[Resource[PolicyTestSpec]] = []
    faults: list[Fault] = []
    for obj, origin in manifests.tests:
        try:
            tests.append(cast("Resource[PolicyTestSpec]", parse_resource(obj, origin, {TEST_KIND: PolicyTestSpec})))
        except InvalidInput as invalid:
            faults += invalid.faults
    return tests, faults
