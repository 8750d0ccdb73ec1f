"""Warnings about ClientBlocks that shut out less than they say."""

from collections.abc import Container, Iterator

from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.resources.client_block import ClientBlockSpec
from sluicegate.resources.manifests import Resource


def warnings(block: Resource[ClientBlockSpec], endpoints: Container[str]) -> Iterator[Finding]:
    if block.spec.has_ended:
        yield Finding(Code.UNUSED, block.fault(("until",), "has passed, so it blocks nobody", "remove the block"))
    for position, name in enumerate(block.spec.endpoints or ()):
        if name not in endpoints:
            problem = f"MessagingEndpoint {name!r} does not exist, so nobody is blocked there"
            yield Finding(Code.MISSING_REFERENCE, block.fault(("endpoints", position), problem, "correct the name"))
