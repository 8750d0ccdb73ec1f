"""The two brokers that the demo can start. Both check passwords, as the example's endpoint declares."""

import getpass
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from sluicegate.demo import DemoFailure
from sluicegate.demo.processes import LOOPBACK, serving


@dataclass(frozen=True, slots=True)
class Broker:
    name: str
    port: int
    mqtt_version: str


def _find(program: str) -> str | None:
    """Packages put Mosquitto into an sbin folder, which is often not on a user's PATH."""
    folders = [*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"]
    found = shutil.which(program, path=os.pathsep.join(folders))
    return found and os.path.abspath(found)


def has_mosquitto() -> bool:
    return bool(_find("mosquitto") and _find("mosquitto_passwd"))


def _write_passwords(folder: Path, passwords: Mapping[str, str]) -> Path:
    path = folder / "passwords"
    path.touch(0o600)
    path.write_text("".join(f"{user}:{password}\n" for user, password in passwords.items()))
    return path


@contextmanager
def mosquitto(folder: Path, port: int, passwords: Mapping[str, str]) -> Iterator[Broker]:
    server, hasher = _find("mosquitto"), _find("mosquitto_passwd")
    if not (server and hasher):
        raise DemoFailure("Mosquitto is not installed; install it, or use --broker embedded")
    password_file = _write_passwords(folder, passwords)
    hashing = subprocess.run([hasher, "-U", password_file], capture_output=True, text=True, check=False)
    if hashing.returncode:
        raise DemoFailure(f"mosquitto_passwd failed: {hashing.stderr.strip()}")
    settings = [f"listener {port} {LOOPBACK}", "allow_anonymous false", f"password_file {password_file}"]
    if os.geteuid() == 0:
        settings.append(f"user {getpass.getuser()}")  # Otherwise it changes to an account that cannot read the folder.
    (folder / "mosquitto.conf").write_text("\n".join(settings) + "\n")
    with serving("Mosquitto", [server, "-c", folder / "mosquitto.conf"], [port], folder / "broker.log"):
        yield Broker("Mosquitto", port, "5")


@contextmanager
def embedded(folder: Path, port: int, passwords: Mapping[str, str]) -> Iterator[Broker]:
    if find_spec("amqtt") is None:
        raise DemoFailure("the embedded broker is not installed; in the checkout, run: pip install '.[demo]'")
    password_file = _write_passwords(folder, passwords)
    command = [sys.executable, "-m", "sluicegate.demo.embedded_broker", f"{LOOPBACK}:{port}", str(password_file)]
    with serving("the embedded broker", command, [port], folder / "broker.log"):
        yield Broker("amqtt", port, "3.1.1")
