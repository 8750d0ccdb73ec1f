import gzip
import io
import json
import os

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.resources import sources
from sluicegate.resources.loading import load, load_sources
from sluicegate.resources.sources import Source, fingerprint, read_sources
from sluicegate.resources.yaml_reader import read_yaml

POLICY = """\
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: own
spec:
  topic: café/${ClientID}
  actions: [Publish]
  clients:
    clientIDs: ["*"]
"""
OBJECT = yaml.safe_load(POLICY)
FROM_CLUSTER = OBJECT | {"metadata": {"name": "own", "uid": "1", "labels": {"a": "b"}}, "status": {"conditions": []}}
LIST = {"apiVersion": "v1", "kind": "List", "items": [FROM_CLUSTER], "metadata": {"resourceVersion": ""}}
FILTER = "apiVersion: sluicegate.io/v1\nkind: AccessFilter\nmetadata: {name: f}\nspec:\n  type: Contains\n"


def load_text(text, name="a.yaml"):
    return load_sources([Source(name, text)])


def only_fault(manifests):
    [fault] = manifests.faults
    return fault


def names(manifests):
    assert manifests.faults == ()
    return [resource.name for resource in manifests.resources]


SAVED = {
    "bom.yaml": POLICY.encode("utf-8-sig"),
    "utf16.yaml": POLICY.replace("\n", "\r\n").encode("utf-16"),
    "utf16be.yaml": POLICY.encode("utf-16-be"),
    "utf32.yaml": POLICY.encode("utf-32"),
    "cr.YML": POLICY.replace("\n", "\r").encode(),
    "empty-documents.yaml": f"---\n# nothing\n---\n{POLICY}...\n---\n".encode(),
    "joined.yaml": f"\ufeff---\n\ufeff{POLICY}".encode(),
    "other-groups.yaml": f"{POLICY}---\n{POLICY.replace('sluicegate.io', 'example.com')}".encode(),
    "with-test.yaml": f"{POLICY}---\napiVersion: sluicegate.io/v1\nkind: PolicyTest\n".replace(
        "PolicyTest\n", "PolicyTest\nmetadata: {name: t}\nspec: {}\n"
    ).encode(),
    "merged.yaml": POLICY.replace("name: own", "name: own\n  x: &d {actions: [Publish], topic: other}")
    .replace("  actions: [Publish]\n", "  <<: *d\n")
    .encode(),
    "list.yaml": yaml.safe_dump(LIST).encode(),
    "flow.yaml": yaml.safe_dump(OBJECT, default_flow_style=True).encode(),
    "list.json": json.dumps(LIST, indent="\t").encode("utf-8-sig"),
    "powershell.json": json.dumps(LIST, indent=4, ensure_ascii=False).replace("\n", "\r\n").encode("utf-16"),
    "array.json": json.dumps([OBJECT]).encode(),
    "stream.json": f'{{"apiVersion": "v1", "kind": "Pod"}}\n{json.dumps(OBJECT)}'.encode(),
    "packed.json.gz": gzip.compress(json.dumps(LIST).encode(), mtime=0),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    loaded = load([tmp_path])
    assert loaded.faults == ()
    assert [resource.manifest() for resource in loaded.resources] == [OBJECT]


def test_standard_input_is_read_once_and_serves_reloads(monkeypatch):
    sources._read_stream.cache_clear()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(POLICY.encode())))
    assert names(load(["-"])) == names(load(["-", "-"])) == ["own"]
    sources._read_stream.cache_clear()


@pytest.mark.parametrize("number", ["8000", "7.10", "007", "1e3", "0x1F", "+44", "1_000", "12:30", "2026-01-01"])
def test_an_unquoted_number_keeps_its_text(number):
    [resource] = load_text(f"{FILTER}  query: {number}\n  version: {number}\n  options:\n    a: {number}").resources
    assert resource.spec.query == resource.spec.version == resource.spec.options["a"] == number


def test_a_json_number_keeps_its_text():
    text = json.dumps(yaml.safe_load(FILTER + "  query: NUMBER")).replace('"NUMBER"', "7.10")
    assert load_text(text).resources[0].spec.query == "7.10"


@pytest.mark.parametrize(
    ("old", "new", "line", "told"),
    [
        ('["*"]', "[*]", 9, "must be quoted"),
        ("café/${ClientID}", "*", 6, "must be quoted"),
        ("café/${ClientID}", "*abc", 6, "must be quoted"),
        ("café/${ClientID}", "#", 6, "has no value"),
        ("café/${ClientID}", "!secret", 6, "must be quoted"),
        ("café/${ClientID}", "!!python/object/apply:len [[]]", 6, "not supported"),
        ("café/${ClientID}", "{{ .Values.topic }}", 6, "template"),
        ("café/${ClientID}", "'open", 6, "close each quote"),
        ("café", "caf\x07", 6, "control character"),
        ('["*"]', "[${UserID}]", 9, "quote a value that holds a variable"),
        ('["*"]', "[no]", 9, "quote it"),
        ('["*"]', "\n      - a\n      - 12", 11, 'as in "12"'),
        ("  actions", "\tactions", 7, "tabs"),
        ("  actions", "  topic: b\n  actions", 7, "duplicate key 'topic'"),
        ('["*"]\n', '["*"]\n' + POLICY, 10, "---"),
        ('["*"]\n', '["*"]\n---\n  filters: [f]', 11, "stray ---"),
        ('["*"]\n', '["*"]\nfilters: [f]', 10, "indent it below spec"),
        ("name: own", "name: own\n  filters: [f]", 5, "move it below spec"),
        ("sluicegate.io/v1", "slucegate.io/v1", 1, "write sluicegate.io/v1"),
        ("sluicegate.io/v1", "sluicegate.com/v1", 1, "write sluicegate.io/v1"),
        ("sluicegate.io/v1", "sluicegate.io/v2", 1, "write sluicegate.io/v1"),
        ("sluicegate.io/v1", "v1", 1, "write sluicegate.io/v1"),
        ("apiVersion: sluicegate.io/v1", "#", 2, "apiVersion: is required"),
        ("MessagingPolicy", "MessagePolicy", 2, "did you mean MessagingPolicy"),
    ],
    ids=range(24),
)
def test_a_fault_names_its_line_and_cause(old, new, line, told):
    fault = only_fault(load_text(POLICY.replace(old, new)))
    assert (fault.file, fault.line) == ("a.yaml", line)
    assert told in str(fault)


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('"topic"', '"topik"', "did you mean topic"),
        ('"topic"', '"actions": 1, "actions"', "duplicate"),
        ('"topic"', "", "JSON"),
    ],
)
def test_json_faults_have_lines(old, new, told):
    text = json.dumps(LIST, indent="\t")
    fault = only_fault(load_text(text.replace(old, new), "a.json"))
    assert fault.line == text.count("\n", 0, text.index(old)) + 1
    assert told in str(fault)


def test_good_resources_come_back_beside_every_fault():
    bad = POLICY.replace("own", "bad").replace("Publish", "Write").replace("clientIDs", "clientID")
    loaded = load_text(f"{POLICY}---\n{bad}---\n[")
    assert [resource.name for resource in loaded.resources] == ["own"]
    assert [fault.line for fault in loaded.faults] == [17, 19, 21]
    assert loaded.resources[0].fault(("clients", "userIDs"), "wrong").line == 8


@pytest.mark.parametrize(
    ("first", "second", "clash"), [("", "", True), ("a", "", True), ("a", "a", True), ("a", "b", False)]
)
def test_duplicate_resources(first, second, clash):
    one, two = (POLICY.replace("name: own", f"name: own\n  namespace: {space}") for space in (first, second))
    faults = load_sources([Source("one.yaml", one), Source("two.yaml", two)]).faults
    assert [(fault.file, "one.yaml:4" in fault.message) for fault in faults] == [("two.yaml", True)] * clash


def test_a_directory_is_searched_once_and_other_tools_files_are_left_alone(tmp_path):
    for name, text in {
        "deep/er/a.yaml": POLICY,
        ".hidden/b.yaml": "[",
        "a.yaml~": "[",
        "values.yaml": "replicas: 2",
        "Chart.yaml": "apiVersion: v2\nname: chart",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to(tmp_path / "self")
    (tmp_path / "again.yaml").symlink_to(tmp_path / "deep/er/a.yaml")
    os.mkfifo(tmp_path / "pipe.yaml")
    assert names(load([tmp_path, tmp_path / "deep/er/a.yaml"])) == ["own"]
    assert "not a resource" in only_fault(load([tmp_path / "values.yaml"])).message


@pytest.mark.parametrize("count", [1, -1])
def test_a_resource_with_non_breaking_spaces_is_not_taken_for_another_tools_file(tmp_path, count):
    (tmp_path / "a.yaml").write_text(POLICY.replace(": ", ":\xa0", count))
    assert "non-breaking" in load([tmp_path]).faults[0].hint


def test_paths_that_lead_nowhere(tmp_path):
    (tmp_path / "link.yaml").symlink_to("gone")
    (tmp_path / "loop.yaml").symlink_to("loop.yaml")
    faults = load([tmp_path / "missing", tmp_path]).faults
    assert [os.path.basename(fault.file) for fault in faults] == ["missing", "link.yaml", "loop.yaml"]


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (lambda: POLICY.encode("latin-1"), "a.yaml:6: is not UTF-8"),
        (lambda: b"\xef\xbb\xbf#\n\xe9", "a.yaml:2: is not UTF-8"),
        (lambda: POLICY.encode("utf-16")[:-1], "a.yaml:9: is not UTF-16"),
        (lambda: gzip.compress(POLICY.encode())[:-9], "gzip"),
        (lambda: gzip.compress(bytes(2**25 + 1), 1), "larger than 32 MiB"),
        (LAUGHS.encode, "aliases expand"),
        (lambda: b"a: &a [*a]", "no anchor"),
        (lambda: b"a: " + b"[" * 100_000, "nested"),
        (lambda: b"[" * 100_000, "nested"),
    ],
    ids=range(9),
)
def test_unusable_files(tmp_path, data, told):
    (tmp_path / "a.yaml").write_bytes(data())
    assert told in str(only_fault(load([tmp_path])))


def test_the_fingerprint_sees_a_config_map_swap_and_nothing_else(tmp_path):
    def publish(name):
        (tmp_path / f"..{name}").mkdir()
        (tmp_path / f"..{name}/a.yaml").write_text(POLICY.replace("own", name))
        os.utime(tmp_path / f"..{name}/a.yaml", (0, 0))
        (tmp_path / "..new").symlink_to(f"..{name}")
        (tmp_path / "..new").replace(tmp_path / "..data")

    publish("one")
    (tmp_path / "a.yaml").symlink_to("..data/a.yaml")
    before, snapshot = fingerprint([tmp_path]), read_sources([tmp_path])
    (tmp_path / "gateway.log").write_text("noise")
    assert fingerprint([tmp_path]) == before
    publish("two")
    assert fingerprint([tmp_path]) != before
    assert (names(load_sources(snapshot)), names(load([tmp_path]))) == (["one"], ["two"])


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text("a1.-_ :*&<no\n", max_size=4).map("x{}".format),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a<1", max_size=2), inner, max_size=3),
    )
)
def test_yaml_reads_back_what_was_written(value):
    document = {"one": value, "aliased": value}
    assert list(read_yaml(yaml.safe_dump(document))) == [document]


@given(st.integers(0, len(POLICY)), st.integers(0, 12), st.text(":-[]{}&*!?|>\"'#\n \t%a1", max_size=4))
def test_a_damaged_file_never_raises(start, length, inserted):
    loaded = load_text(POLICY[:start] + inserted + POLICY[start + length :])
    assert all(fault.file == "a.yaml" and fault.line for fault in loaded.faults)
