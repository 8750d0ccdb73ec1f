"""A filter plugin, installed in a folder as a package would be."""

_SOURCE = """\
import json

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
"""


def install_plugin(folder):
    """Adds the type `Describe`, which rejects content equal to its query and replaces any other with what it saw."""
    (info := folder / "describe-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: describe\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sluicegate.filters]\nDescribe = describe:Describe\n")
    (folder / "describe.py").write_text(_SOURCE)
    return str(folder)
