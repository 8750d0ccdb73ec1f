import pytest

from sluicegate_operator import kinds
from sluicegate_operator.schema.__main__ import generated_files
from sluicegate_operator.schema.crds import crd
from support.programs import CHECKOUT


def test_the_generated_files_are_current():
    stale = [name for name, text in generated_files().items() if (CHECKOUT / name).read_text("utf-8") != text]
    assert not stale, "run `make generate`"


def walk(node, path):
    yield path, node
    for name, field in node.get("properties", {}).items():
        yield from walk(field, f"{path}.{name}")
    for inner in ("items", "additionalProperties"):
        if inner in node:
            yield from walk(node[inner], f"{path}[]")


@pytest.mark.parametrize("kind", kinds.CUSTOM, ids=lambda kind: kind.name)
def test_every_field_is_described_and_bounded(kind):
    top = crd(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    for path, node in (*walk(top["spec"], "spec"), *walk(top["status"], "status")):
        assert node.get("description") or path.endswith("[]"), path
        if node.get("type") not in ("integer", "boolean"):
            assert node.keys() & {"properties", "enum", "maxLength", "maxItems", "maxProperties"}, path
