"""A filter plugin, installed in a folder as a package would be."""

from support.manifests import access_filter
from support.processes import eventually

_SOURCE = """\
import asyncio
import json
from pathlib import Path

from sluicegate.plugin import FilterType, Verdict


class Describe(FilterType):
    name = "Describe"

    def compile(self, query, options):
        def check(message, client):
            if message.content == query.encode():
                return Verdict.REJECT
            if message.content == b"crash":
                raise TimeoutError
            seen = [message.destination, message.meta, message.content.decode(), message.content_type, client.id]
            return json.dumps(seen).encode()

        return check


def note(path, line):
    with path.open("a") as lines:
        print(line, file=lines)


class Consult(FilterType):
    name = "Consult"
    reads_client = False

    async def start(self):
        note(Path(__file__).with_name("events"), "start")
        if Path(__file__).with_name("down").exists():
            raise ConnectionError

    async def close(self):
        note(Path(__file__).with_name("events"), "close")

    def compile(self, query, options):
        async def check(message, client):
            text = message.text()
            note(Path(query, "asked"), text)
            while "wait" in text and not Path(query, "go").exists():
                await asyncio.sleep(0.01)
            if "crash" in text:
                raise SystemExit
            return Verdict.REJECT if "no" in text else text.upper().encode() if "shout" in text else Verdict.PASS

        return check
"""


class Service:
    """What a filter of the async type `Consult` asks. It holds its answers to content with `wait` until `answer`."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "asked").touch()

    def filter(self, **spec):
        return access_filter("consult", "Consult", str(self.folder), **{"timeout": "20s"} | spec)

    @property
    def asked(self):
        return (self.folder / "asked").read_text().splitlines()

    def await_question(self, text):
        eventually(lambda: text in self.asked, f"the question {text!r}")

    def answer(self):
        (self.folder / "go").touch()


def install_plugin(folder):
    """Adds `Consult`, and `Describe`, which rejects content equal to its query and replaces others with what it saw."""
    (info := folder / "describe-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: describe\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[sluicegate.filters]\nDescribe = describe:Describe\nConsult = describe:Consult\n"
    )
    (folder / "describe.py").write_text(_SOURCE)
    return str(folder)
