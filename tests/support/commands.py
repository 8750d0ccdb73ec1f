"""The commands that ask a running gateway."""

import json
from dataclasses import dataclass

from sluicegate.cli import gateway as cli
from support.gateway import sluicegate


@dataclass
class Answer:
    status: int
    text: str
    errors: str

    @property
    def json(self):
        return json.loads(self.text)


def ask(gateway, *words, output="json"):
    done = sluicegate(*words, "--admin", f"127.0.0.1:{gateway.admin_port}", "--output", output)
    return Answer(done.returncode, done.stdout, done.stderr)


def asked(gateway, command, **request):
    """A command's result, without the cost of starting a process."""
    return cli.ask(f"127.0.0.1:{gateway.admin_port}", command, request)
