"""Each guide is followed in a shell, from its first command to its last, with only its port numbers changed."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.gateway import SLUICEGATE
from support.pages import command_lines, fenced
from support.processes import PATIENCE, Process, free_port
from support.programs import CHECKOUT, require

PORTS = re.compile(r"\b(11883|1883|8883|9464)\b")
ASSIGNMENT = re.compile(r"\w+=")


def with_free_ports(text):
    ports = {port: str(free_port()) for port in set(PORTS.findall(text))}
    return PORTS.sub(lambda found: ports[found[0]], text)


@pytest.mark.parametrize("guide", sorted(CHECKOUT.glob("docs/guides/*.md")), ids=lambda path: path.stem)
def test_a_guide_can_be_followed(guide, tmp_path, monkeypatch):
    folders = [Path(require(name)).parent for name in ("mosquitto", "mosquitto_pub", "openssl", "curl")]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, [SLUICEGATE.parent, *folders, os.environ["PATH"]])))
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    variables, last = [], None
    with contextlib.ExitStack() as servers:
        for language, title, text in fenced(with_free_ports(guide.read_text())):
            if title == "output":
                assert last.stdout == text
            elif title:
                Path(title).parent.mkdir(exist_ok=True)
                Path(title).write_text(text)
            for line, status in command_lines(text) if language == "sh" else ():
                command = ["bash", "-c", "\n".join([*variables, line.removesuffix("&")])]
                if ASSIGNMENT.match(line):
                    variables.append(line)
                elif line.endswith("&"):
                    servers.enter_context(Process(command, tmp_path / "servers.log"))
                else:
                    last = subprocess.run(command, capture_output=True, text=True, timeout=3 * PATIENCE, check=False)
                    assert last.returncode == status, (line, last.stdout, last.stderr)
    assert last, "the guide has no command"
