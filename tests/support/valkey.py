"""A real Valkey on a free loopback port. What it has acknowledged survives `stop` and `start`."""

import redis

from support.processes import LOOPBACK, Process, free_port
from support.programs import require


class Valkey:
    PASSWORD = "swordfish"

    def __init__(self, folder, settings=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port, self.process, self._settings = folder, free_port(), None, settings or {}
        self.url = f"redis://:{self.PASSWORD}@{LOOPBACK}:{self.port}"
        self.client = redis.Redis.from_url(self.url)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        self.stop()

    def start(self):
        settings = {"bind": LOOPBACK, "port": self.port, "requirepass": self.PASSWORD, "dir": self.folder}
        words = [word for name, value in (settings | self._settings).items() for word in (f"--{name}", value)]
        self.process = Process([require("valkey-server"), *words, "--appendonly", "yes"], self.folder / "valkey.log")
        self.process.wait_until(self._answers, "Valkey answering")
        return self

    def stop(self):
        if self.process:
            self.process.kill()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
