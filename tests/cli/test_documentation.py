"""The examples and the pages under docs/ hold, as they are written."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import jsonschema_rs
import pytest
import yaml

from sluicegate.analysis.check.findings import MEANINGS, Code
from support.pages import fenced
from support.tools import sluicegate

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted({path.parent for path in ROOT.glob("examples/*/*.yaml") if "sluicegate.io/v1" in path.read_text()})
# Servers, and what changes the user's home, are only parsed.
NOT_RUN = ("run", "demo", "--install-completion")


@pytest.mark.parametrize("folder", EXAMPLES, ids=lambda folder: folder.name)
def test_an_example_is_clean_and_tested(folder):
    checked, tested = sluicegate("check", folder, "--strict"), sluicegate("test", folder, "-o", "json")
    assert checked.status == 0, checked
    assert (tested.status, tested.json.get("unreached")) == (0, []), tested


def run_line(line):
    words = shlex.split(line, comments=True)
    if words[1] in NOT_RUN:
        return _parsed(words[1:])
    arguments, target = (words[1:-2], words[-1]) if words[-2] == ">" else (words[1:], None)
    outcome = sluicegate(*arguments)
    if target:
        Path(target).write_text(outcome.out)
    return outcome


def _parsed(arguments):
    if arguments[0].startswith("-"):
        return sluicegate("--help", *arguments)
    return sluicegate(*(word for word in arguments if word != "&"), "--help")


@pytest.mark.parametrize("page", ["README.md", "docs/cli.md", "docs/policy-as-code.md", "docs/importing.md"])
def test_the_commands_on_a_page_do_what_it_says(page, tmp_path, monkeypatch):
    """A block with a title is a file, or the output of the last command. `# exits 1` marks a negative answer."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    outcome = None
    for language, title, text in fenced((ROOT / page).read_text()):
        if title == "output":
            assert outcome.out == text
        elif title:
            Path(title).parent.mkdir(exist_ok=True)
            Path(title).write_text(text)
        elif language in ("sh", "console", "bash"):
            for line in text.replace("\\\n", " ").splitlines():
                line = line.removeprefix("$ ").removeprefix(".venv/bin/")
                if line.startswith("sed "):
                    subprocess.run(line, shell=True, check=True)
                elif line.startswith("sluicegate "):
                    outcome = run_line(line)
                    expected = (1,) if "exits 1" in line else (0, 1) if page == "README.md" else (0,)
                    assert outcome.status in expected, (line, outcome)


def shown_manifests():
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))):
        for number, (language, _, text) in enumerate(fenced(page.read_text())):
            if language == "yaml" and "apiVersion: sluicegate.io/v1" in text:
                yield pytest.param(text, id=f"{page.name}-{number}")


@pytest.mark.parametrize("text", list(shown_manifests()))
def test_a_complete_manifest_on_a_page_is_valid(text):
    outcome = sluicegate("check", "-", stdin=text.encode())
    assert outcome.status != 2, outcome.err


def test_every_code_is_documented():
    page = (ROOT / "docs/policy-as-code.md").read_text()
    assert [code for code in Code if f"| `{code}` |" not in page or code not in MEANINGS] == []


def test_the_schemas_are_those_of_the_models():
    generated = runpy.run_path(str(ROOT / "schemas/generate.py"))["generated_files"]()
    stored = {path.name: path.read_text() for path in ROOT.glob("schemas/*.json")}
    assert stored == generated, "run: python schemas/generate.py"


def test_the_schemas_take_the_examples_and_refuse_slips():
    def stored(uri):
        return yaml.safe_load((ROOT / "schemas" / uri.rpartition("/")[2]).read_text())

    validator = jsonschema_rs.validator_for(stored("sluicegate.json"), retriever=stored, base_uri="file:///schemas/")
    files = [path for folder in EXAMPLES for path in folder.rglob("*.yaml")]
    documents = [document for path in files for document in yaml.safe_load_all(path.read_text())]
    for document in documents:
        validator.validate(document)
    policy = next(document for document in documents if document["kind"] == "MessagingPolicy")
    for slip in ({"action": ["Publish"]}, {"actions": ["publish"]}, {"clients": {"userIDs": None}}):
        assert not validator.is_valid(policy | {"spec": policy["spec"] | slip})


def test_the_pre_commit_hooks_run(monkeypatch):
    monkeypatch.chdir(ROOT / "examples/air-traffic")
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert [sluicegate(*hook["entry"].split()[1:], *hook["args"]).status for hook in hooks] == [0, 0]


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")):
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert broken == []
