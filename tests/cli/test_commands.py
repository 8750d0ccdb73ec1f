"""What all the tools promise: exit codes, one JSON document, variables, and text that stays text."""

import json
import os
import pty
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from sluicegate.engine.compiler import compile_revision
from sluicegate.resources.loading import load
from support.manifests import access_filter, configuration, messaging_policy, resource, to_yaml
from support.tools import save, sluicegate

OWN = messaging_policy("own", "d/${UserID}", "Publish", filters=["short"])
SHORT = access_filter("short", "ContentLength", 3)
REQUEST = ("--action", "Publish", "--topic", "d/ana", "--user", "ana")
CASE = {"name": "own", "action": "Publish", "topic": "d/ana", "user": "ana", "expect": "Allowed"}


@pytest.fixture
def site(tmp_path):
    return save(tmp_path / "site.yaml", OWN, SHORT)


def cases(*given, **spec):
    return to_yaml([resource("PolicyTest", "t", cases=list(given), **spec)]).encode()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "missing.yaml"], "does not exist"),
        (["check", "SITE", "--endpoint", "other"], "no MessagingEndpoint 'other'"),
        (["check", "SITE", "--stict"], "--strict"),
        (["explain", "SITE"], "--action"),
        (["explain", "SITE", "--action", "Publsh", "--topic", "a"], "did you mean Publish"),
        (["explain", "SITE", "--action", "Send", "--topic", "a"], "give queue"),
        (["explain", "SITE", *REQUEST, "--address", "10.0.0"], "--address"),
        (["explain", "SITE", *REQUEST, "--claim", "role"], "NAME=VALUE"),
        (["explain", "SITE", *REQUEST, "--content-file", "missing"], "cannot be read"),
        (["test", "SITE"], "no PolicyTest"),
        (["diff", "SITE", "missing.yaml"], "does not exist"),
        (["diff", "-", "-"], "only one"),
        (["import", "mosquitto", "SITE"], "not a keyword"),
        (["import", "messagesight", "SITE"], "holds no Endpoint"),
    ],
)
def test_unusable_input_exits_2_and_names_the_cause(site, arguments, cause):
    arguments = [site if argument == "SITE" else argument for argument in arguments]
    as_text, as_json = sluicegate(*arguments), sluicegate(*arguments, "--output", "json")
    assert (as_text.status, as_text.out, as_json.status, as_json.err) == (2, "", 2, "")
    assert cause in as_text.err
    assert cause in json.dumps(as_json.json)


def test_a_missing_reference_exits_1_and_a_warning_only_if_strict(tmp_path):
    assert sluicegate("check", save(tmp_path / "a.yaml", OWN)).status == 1
    broad = save(tmp_path / "b.yaml", messaging_policy("all", "*"))
    assert [sluicegate("check", broad, *more).status for more in ([], ["--strict"])] == [0, 1]


def test_options_are_read_from_variables(site, monkeypatch):
    for name, value in {"OUTPUT": "json", "ACTION": "publish", "TOPIC": "d/ana", "USER": "ben"}.items():
        monkeypatch.setenv(f"SLUICEGATE_{name}", value)
    assert sluicegate("explain", site).json["allowed"] is False
    assert sluicegate("explain", site, "--user", "ana").json["allowed"] is True
    assert sluicegate("explain", "missing.yaml").json["errors"][0]["file"] == "missing.yaml"


def test_sarif_points_at_the_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = save(tmp_path / "my site.yaml", messaging_policy("all", "a/*")).read_text().splitlines()
    (run,) = sluicegate("check", "my site.yaml", "-o", "sarif").json["runs"]
    (result,) = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (result["ruleId"], result["level"]) == ("broad-wildcard", "warning")
    assert place["artifactLocation"]["uri"] == "my%20site.yaml"
    assert lines[place["region"]["startLine"] - 1].strip() == "topic: a/*"


@pytest.mark.parametrize(
    ("case", "failure"),
    [
        ({"policy": "own", "content": "abc"}, None),
        ({"expect": "Denied"}, "expected Denied, but it is Allowed: granted by policy own"),
        ({"policy": "other"}, "expected policy other, but policy own grants it"),
        ({"content": "long", "expect": "Denied"}, "expected Denied, but it is Filtered: rejected by filter short"),
        ({"content": "long", "expect": "Filtered", "filter": "x"}, "expected filter x, but short stops it"),
    ],
)
def test_junit_tells_why_a_case_fails(site, case, failure):
    outcome = sluicegate("test", site, "-", "-o", "junit", stdin=cases(CASE | case | {"name": "<a> & \x1b é"}))
    (found,) = ElementTree.fromstring(outcome.out.encode()).iter("testcase")
    assert (outcome.status, found.get("name")) == (int(bool(failure)), "<a> & \\x1b é")
    assert [each.get("message") for each in found] == ([failure] if failure else [])


def test_policies_that_no_case_reached_are_named(site):
    report = sluicegate("test", site, "-", "-o", "json", stdin=cases(CASE | {"user": "ben", "expect": "Denied"})).json
    assert report["unreached"] == [{"endpoint": "test", "resource": "MessagingPolicy/own"}]


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        (cases(CASE | {"clientId": "a"}), "did you mean clientID"),
        (cases(CASE, endpoint="x"), "no MessagingEndpoint 'x'"),
    ],
)
def test_a_bad_policy_test_stops_test_but_not_the_gateway(site, test, cause):
    site.with_name("test.yaml").write_bytes(test)
    outcome = sluicegate("test", site.parent)
    assert (outcome.status, cause in outcome.err, "test.yaml:" in outcome.err) == (2, True, True)
    assert compile_revision(load([site.parent])).id == compile_revision(load([site])).id


def test_the_example_of_a_diff_can_be_given_to_explain(site, tmp_path):
    clients = {"groupIDs": ["night shift"], "claims": {"level": ["3"]}, "addresses": ["10.0.0.0/8"]}
    new = save(tmp_path / "new.yaml", OWN, SHORT, messaging_policy("more", "it's/*", "Publish", clients))
    outcome = sluicegate("diff", site, new)
    options = shlex.split(outcome.out.partition("for example: ")[2].splitlines()[0])
    assert [outcome.status, *(sluicegate("explain", path, *options).status for path in (site, new))] == [1, 1, 0]
    assert sluicegate("diff", new, site).status == 0


def test_text_cannot_drive_the_terminal(site, tmp_path):
    nasty = "\x1b]0;x\x07\x9b2J\u202e\r"
    new = save(tmp_path / "new.yaml", messaging_policy("p", f"{nasty}/*"))
    (tmp_path / "acl").write_text(f"topic $SYS/{nasty}")
    for arguments in (
        ["check", new],
        ["check", nasty],
        ["check", f"--{nasty}"],
        ["diff", site, new],
        ["explain", new, "--action", "Publish", "--topic", "a", "--client-id", nasty],
        ["import", "mosquitto", tmp_path / "acl"],
    ):
        outcome = sluicegate(*arguments)
        assert "]0;x" in outcome.out + outcome.err
        assert (outcome.out + outcome.err).replace("\n", "").isprintable(), arguments


def saved_as():
    documents = configuration(OWN, SHORT, authentication={"passwords": "Broker"})
    text = to_yaml(documents)
    served = [
        each | {"metadata": each["metadata"] | {"namespace": "a", "uid": "1"}, "status": {}} for each in documents
    ]
    listed = {"apiVersion": "v1", "kind": "List", "items": served}
    yield "bom", text.encode("utf-8-sig")
    yield "utf-16-crlf", text.replace("\n", "\r\n").encode("utf-16")
    yield "empty-documents", f"---\n# nothing\n---\n{text}---\n".encode()
    yield "anchors", text.replace("name: test", "name: &n test\n  labels: {app: *n}").encode()
    yield "kubectl-yaml", to_yaml([listed]).encode()
    yield "kubectl-json", json.dumps(listed, indent=4).encode()
    yield "quoted-query", text.replace("query: 3", 'query: "3"').encode()


@pytest.mark.parametrize("data", [pytest.param(data, id=name) for name, data in saved_as()])
def test_a_file_means_the_same_however_it_is_saved(site, data):
    request = (*REQUEST, "--content", "long", "-o", "json")
    assert sluicegate("explain", "-", *request, stdin=data).json == sluicegate("explain", site, *request).json
    assert sluicegate("diff", site, "-", stdin=data).out == "No change in meaning.\n"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("- '*'", "- *", "must be quoted"),
        ("- '*'", "- no", "YAML reads yes, no"),
        ("  query: 3", "  query: 3\n  query: 4", "duplicate key 'query'"),
    ],
)
def test_what_is_ambiguous_is_named(site, old, new, cause):
    outcome = sluicegate("check", "-", stdin=site.read_text().replace(old, new).encode())
    assert (outcome.status, cause in outcome.err) == (2, True)


def test_on_a_terminal_explain_has_colour_and_loads_no_server(site):
    script = "import sys, sluicegate.cli.app as a; a.execute(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    ours, theirs = pty.openpty()
    try:
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
        command = [sys.executable, "-c", script, "explain", site, *REQUEST]
        done = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, env=environment, text=True, check=True)
        shown = b""
        while b"granted by policy own" not in shown:
            shown += os.read(ours, 4096)
    finally:
        os.close(ours)
        os.close(theirs)
    assert b"\x1b[32mAllowed" in shown
    assert not {"aiohttp", "rich", "lxml", "uvloop", "jwt", "sluicegate.server"} & set(done.stderr.split())


def test_the_shell_completes_options():
    asked = {"_SLUICEGATE_COMPLETE": "complete_bash", "COMP_WORDS": "sluicegate check --str", "COMP_CWORD": "2"}
    done = subprocess.run([sys.executable, "-m", "sluicegate"], env=os.environ | asked, capture_output=True, text=True)
    assert done.stdout.split() == ["--strict"]
