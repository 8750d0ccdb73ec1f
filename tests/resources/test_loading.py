import gzip
import io
import json
import os

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.resources import loading, sources, yaml_reader
from sluicegate.resources.loading import load, load_sources
from sluicegate.resources.sources import Source, read_sources, walk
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
    .replace("  actions: [Publish]\n", "")
    .replace("spec:\n", "spec:\n  <<: *d\n")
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


@pytest.mark.parametrize("number", ["8000", "7.1", "-4", "12:30", "2026-01-01"])
def test_an_unquoted_number_keeps_its_text(number):
    [resource] = load_text(f"{FILTER}  query: {number}\n  version: {number}\n  options:\n    a: {number}").resources
    assert resource.spec.query == resource.spec.version == resource.spec.options["a"] == number


@pytest.mark.parametrize(
    "word", ["7.10", "1.0", "007", "1e3", "0o17", "0b11", "0X1F", "+44", "1__0", ".inf", "y", "N", "on"]
)
def test_what_kubectl_would_rewrite_must_be_quoted(word):
    for field in ("query: %s", "query: a\n  options: {%s: a}"):
        assert "quote it" in only_fault(load_text(f"{FILTER}  {field % word}")).hint
        assert names(load_text(f"{FILTER}  {field % repr(word)}")) == ["f"]
    assert "quote it" in only_fault(load_text(POLICY.replace('"*"', word))).hint


def test_a_json_number_that_kubectl_would_rewrite_must_be_quoted():
    text = json.dumps(yaml.safe_load(FILTER + "  query: NUMBER")).replace('"NUMBER"', "7.10")
    assert '"7.10"' in only_fault(load_text(text)).hint


def test_a_resource_may_be_named_by_a_bare_letter():
    [policy] = load_text(POLICY.replace("own", "y") + "  filters: [n]").resources
    assert (policy.name, policy.spec.filters) == ("y", ("n",))


def test_other_tools_may_have_bare_keys():
    assert names(load_text(f"apiVersion: v1\nkind: ConfigMap\ndata: {{on: a}}\n---\n{POLICY}")) == ["own"]


@pytest.mark.parametrize("text", [POLICY, json.dumps(OBJECT)], ids=["yaml", "json"])
@pytest.mark.parametrize("at", [0, 1, 2, 40, 1000])
def test_a_nul_is_named(tmp_path, text, at):
    for padding in ("", " "):
        (tmp_path / "a.yaml").write_text(f"{text[:at]}\0{text[at:]}{padding}")
        assert "NUL" in only_fault(load([tmp_path])).message


@pytest.mark.parametrize(
    ("text", "told"),
    [("a: [" + "1, " * 60 + "]", "50 values"), (json.dumps([[]] * 60), "50 values"), ("---\n" * 30, "20 documents")],
    ids=["yaml", "json", "documents"],
)
def test_a_file_may_hold_only_so_much(monkeypatch, text, told):
    monkeypatch.setattr(yaml_reader, "MOST_VALUES", 50)
    monkeypatch.setattr("sluicegate.resources.documents.MOST_VALUES", 50)
    monkeypatch.setattr(loading, "MOST_OBJECTS", 20)
    assert told in only_fault(load_text(text)).message


@pytest.mark.parametrize(
    ("entry", "times"), [("  f%d: 1\n", 500), ("  f%d: 1\n", 20_001), ("f%d: 1\n", 500), ("--- %d\n", 500)]
)
def test_a_refusal_stays_short(entry, times):
    faults = load_text(POLICY + "".join(entry % number for number in range(times))).faults
    assert faults[0].line == 10 and len(faults) <= loading.MOST_FAULTS + 1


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
        ("café", "caf\x07", 6, "control character U+0007"),
        ("[Publish]\n", "[Publish]\n  <<: {actions: [Publish, Subscribe]}\n", 8, "move << to the top"),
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
    ids=range(25),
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


def test_the_walk_sees_a_config_map_swap_and_nothing_else(tmp_path):
    def publish(name):
        (tmp_path / f"..{name}").mkdir()
        (tmp_path / f"..{name}/a.yaml").write_text(POLICY.replace("own", name))
        os.utime(tmp_path / f"..{name}/a.yaml", (0, 0))
        (tmp_path / "..new").symlink_to(f"..{name}")
        (tmp_path / "..new").replace(tmp_path / "..data")

    publish("one")
    (tmp_path / "a.yaml").symlink_to("..data/a.yaml")
    before, snapshot = list(walk([tmp_path])), read_sources([tmp_path])
    (tmp_path / "gateway.log").write_text("noise")
    assert list(walk([tmp_path])) == before
    publish("two")
    assert list(walk([tmp_path])) != before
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
