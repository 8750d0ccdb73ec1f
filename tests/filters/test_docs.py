"""The examples in the pages on filters."""

import yaml

from sluicegate.filters.chain import compile_filter
from sluicegate.filters.registry import _BUILT_IN
from sluicegate.plugin import Verdict, try_filter
from sluicegate.resources.access_filter import AccessFilterSpec
from support.pages import blocks


def test_each_built_in_type_has_an_example_that_compiles():
    specs = [AccessFilterSpec.model_validate(yaml.safe_load(block)) for block in blocks("filters.md", "yaml")]
    assert {compile_filter("example", spec).spec.type for spec in specs} == set(_BUILT_IN)


def test_the_example_selectors_run():
    selectors = "".join(blocks("selectors.md", "sql")).splitlines()
    assert {try_filter("Selector", selector)('{"lat": 1}') for selector in selectors} == set(Verdict)


def test_the_example_plugin_passes_its_example_test():
    names = {}
    exec("".join(blocks("plugins.md", "python")), names)
    assert names["check"]("one") is Verdict.PASS
