"""The registry, and the example package as pip installs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sluicegate.filters import registry
from sluicegate.filters.registry import find_type
from sluicegate.plugin import ContentError, FilterType, QueryError, Verdict, try_filter

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"


@pytest.fixture
def put_on_path(monkeypatch):
    registry._plugins.cache_clear()
    yield monkeypatch.syspath_prepend
    registry._plugins.cache_clear()


@pytest.fixture(scope="module")
def example_site(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation", "--no-deps"]
    subprocess.run([*pip, "--target", site, EXAMPLE], check=True)
    return site


@pytest.fixture
def install(tmp_path, put_on_path):
    """Takes, for each entry point, the body of its class."""

    def write(**bodies):
        lines = ["[sluicegate.filters]"]
        for entry, body in bodies.items():
            module = f"{tmp_path.name}_{entry}"
            source = f"from sluicegate.plugin import *\nclass Type(FilterType):\n compile = print\n {body}\n"
            (tmp_path / f"{module}.py").write_text(source)
            lines.append(f"{entry} = {module}:Type")
        (info := tmp_path / "plugins-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: plugins\nVersion: 1\n")
        (info / "entry_points.txt").write_text("\n".join(lines))
        put_on_path(tmp_path)

    return write


def test_the_example_word_filter(example_site, put_on_path):
    put_on_path(example_site)
    assert find_type("ContainsChecker", "7.1").mime_types == ("*",)
    check = try_filter("ContainsChecker", "spam")
    assert [check("buy spam"), check("eggs")] == [Verdict.REJECT, Verdict.PASS]


def test_the_example_that_asks_a_service_passes_its_own_tests(example_site, put_on_path):
    put_on_path(example_site)
    assert find_type("Entitlement").name == "Entitlement"
    alone = [sys.executable, "-m", "pytest", "-q", "-c", os.devnull, "-p", "no:cacheprovider", EXAMPLE / "tests"]
    subprocess.run(alone, check=True, env={"PYTHONPATH": str(example_site), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})


def test_the_example_polygon_filter(example_site, put_on_path):
    put_on_path(example_site)
    rings = [[[0, 0], [10, 0], [0, 10], [0, 0]], [[1, 1], [2, 1], [2, 2], [1, 2], [1, 1]]]
    check = try_filter("GeoFence", json.dumps({"type": "Polygon", "coordinates": rings}), {"longitude": "x"})
    assert check('{"x": 3, "lat": 3}') is check('{"type": "Point", "coordinates": [8, 1]}') is Verdict.PASS
    assert check('{"x": 6, "lat": 6}') is check('{"x": 1.5, "lat": 1.5}') is Verdict.REJECT
    with pytest.raises(ContentError):
        check('{"x": "3", "lat": 3}')
    with pytest.raises(QueryError, match="not closed"):
        try_filter("GeoFence", json.dumps({"type": "Polygon", "coordinates": [rings[1][:-1]]}))


def test_the_highest_version_is_the_default(install):
    versions = ["7.9", "7.10", "7.10rc1", "7"]
    install(**{f"v{n}": f"name, version = 'Word', '{version}'" for n, version in enumerate(versions)})
    assert [find_type("Word", wanted).version for wanted in (None, "7.9", "7.0")] == ["7.10", "7.9", "7"]
    with pytest.raises(QueryError, match=r"installed: 7, 7\.9, 7\.10rc1, 7\.10"):
        find_type("Word", "7.1")


@pytest.mark.parametrize(
    "body",
    [
        "raise SystemExit",
        "import missing_module",
        "pass",
        "name, mime_types = 'Bad', 'a/b'",
        "name, version = 'Bad', 1",
    ],
)
def test_a_broken_plugin_spoils_only_itself(install, body):
    install(Bad=body, Good="name = 'Good'")
    assert find_type("Good").name == "Good"
    with pytest.raises(QueryError, match="plugin for Bad cannot be loaded"):
        find_type("Bad")


def test_no_plugin_takes_the_place_of_another_type(install):
    install(one="name = 'Twin'", two="name = 'Twin'", three="name = 'Contains'")
    assert type(find_type("Contains")).__module__ == "sluicegate.filters.contains"
    with pytest.raises(QueryError, match="several plugins"):
        find_type("Twin")


def test_an_unknown_type_gets_a_suggestion():
    with pytest.raises(QueryError, match="did you mean XPath"):
        find_type("xpath")


def test_trying_a_filter_shows_a_nonsense_result():
    class Careless(FilterType):
        name = "Careless"

        def compile(self, query, options):
            return lambda message, client: True

    with pytest.raises(TypeError, match="returned bool"):
        try_filter(Careless, "")("")


def test_a_type_costs_nothing_until_it_is_used():
    script = "import sys; from sluicegate.plugin import *; try_filter('Selector', 'a'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert "sluicegate.filters.selector" in loaded
    assert not {"lxml", "re2", "jsonschema_rs", "jsonpath_rfc9535"}.intersection(loaded)
