"""The engine and the command line, called in this process."""

import contextlib
import io
import json
from dataclasses import dataclass
from unittest import mock

from sluicegate.cli.app import execute
from sluicegate.engine.compiler import compile_revision
from sluicegate.resources import sources
from sluicegate.resources.loading import load_sources
from sluicegate.resources.sources import Source
from support.manifests import configuration, to_yaml

PASSWORDS = {"passwords": "Broker"}


def manifests_of(*resources, **endpoint):
    """The resources and an endpoint for them, on which the broker checks passwords."""
    documents = configuration(*resources, **{"authentication": PASSWORDS} | endpoint)
    return load_sources([Source("all.json", json.dumps(documents))])


def revision_of(*resources, **endpoint):
    return compile_revision(manifests_of(*resources, **endpoint))


def save(path, *resources, **endpoint):
    path.write_text(to_yaml(configuration(*resources, **{"authentication": PASSWORDS} | endpoint)))
    return path


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def sluicegate(*arguments, stdin=b""):
    out, err = io.StringIO(), io.StringIO()
    sources._read_stream.cache_clear()  # a process has one standard input, and reads it once
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
    ):
        status = execute([str(argument) for argument in arguments])
    return Outcome(status, out.getvalue(), err.getvalue())
