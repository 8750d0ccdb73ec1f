"""A real Mosquitto on a free loopback port."""

import os
import re
import subprocess

from support.mqtt import Server
from support.processes import LOOPBACK, Process, is_listening
from support.programs import require


def version():
    """Of the Mosquitto that the tests run, as in (2, 0, 11)."""
    usage = subprocess.run([require("mosquitto"), "-h"], capture_output=True, text=True, check=False).stdout
    return tuple(map(int, re.search(r"version (\d+)\.(\d+)\.(\d+)", usage).groups()))


class Mosquitto(Server):
    def __init__(self, folder):
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.process = folder, None

    def __exit__(self, *details):
        super().__exit__(*details)
        self.stop()

    def start(self, *, users=None, acl=None, **settings):
        """Starts it, or starts it afresh on the same port.

        With `users` (name: password) it checks logins, and without it admits anyone. `acl` is the text of an access
        file. Other keywords are lines of mosquitto.conf, such as `max_inflight_messages=2`.
        """
        self.stop()
        defaults = {"allow_anonymous": not users, "max_queued_messages": 0, "set_tcp_nodelay": True}
        if os.geteuid() == 0:
            defaults["user"] = "root"  # Otherwise it changes to an account that cannot read the test's folder.
        if users:
            logins = "".join(f"{name}:{password}\n" for name, password in users.items())
            defaults["password_file"] = self._write("passwords", logins)
            subprocess.run([require("mosquitto_passwd"), "-U", defaults["password_file"]], check=True)
        if acl:
            defaults["acl_file"] = self._write("acl", acl)
        lines = [f"listener {self.port} {LOOPBACK}\n"]
        for name, value in (defaults | settings).items():
            lines.append(f"{name} {str(value).lower() if isinstance(value, bool) else value}\n")
        command = [require("mosquitto"), "-c", self._write("mosquitto.conf", "".join(lines))]
        self.process = Process(command, self.folder / "mosquitto.log")
        self.process.wait_until(lambda: is_listening(self.port), "Mosquitto listening")
        return self

    def stop(self):
        if self.process:
            self.process.kill()

    def _write(self, name, text):
        path = self.folder / name
        path.touch(0o600)
        path.write_text(text)
        return path
