"""`sluicegate run` as a real process, seen only as its users see it: ports, files and log."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from support.manifests import configuration, to_yaml
from support.mqtt import Server
from support.processes import LOOPBACK, PATIENCE, Process, eventually, free_port

SLUICEGATE = Path(sys.executable).with_name("sluicegate")


def sluicegate(*arguments, seconds=60, **options):
    """Runs a command to its end."""
    command = [SLUICEGATE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=False, **options)


class Gateway(Server):
    def __init__(self, folder, broker_port, *, program=SLUICEGATE):
        super().__init__()
        self.folder, self.broker_port, self.program = folder, broker_port, program
        self.admin_port = free_port()
        self.manifests, self.secrets = folder / "manifests", folder / "secrets"
        self.manifests.mkdir(parents=True)
        self.log = folder / "gateway.log"
        self.process = None
        # No test should depend on this machine's certificate authorities, and reading them slows every start.
        self.arguments, self.environment = [], {"XDG_STATE_HOME": folder / "state", "SSL_CERT_FILE": os.devnull}
        """What `run` adds to the command line and to the environment."""
        self.settings = {}
        """The endpoint's fields as given to `start`. A reload repeats them unless it gives others."""

    def __exit__(self, *details):
        self.kill()
        super().__exit__(*details)

    def text(self, *resources, **settings):
        """The manifests for `resources` and an endpoint with these fields."""
        ports = {"port": self.port, "broker_port": self.broker_port}
        return to_yaml(configuration(*resources, **ports | self.settings | settings))

    def write(self, text, name="all.yaml"):
        """Replaces a file of manifests in one step."""
        draft = self.folder / "draft"
        draft.write_text(text)
        draft.replace(self.manifests / name)

    def add_secret(self, name, **keys):
        """Writes a Secret as the kubelet would mount it."""
        if not self.secrets.exists():
            self.arguments += ["--secrets", self.secrets]
        (self.secrets / name).mkdir(parents=True, exist_ok=True)
        for key, value in keys.items():
            (self.secrets / name / key).write_text(value)

    def start(self, *resources, **settings):
        self.settings = settings
        self.write(self.text(*resources))
        return self.run()

    def run(self):
        """Starts it on the manifests that are there, and waits until it is ready."""
        command = [self.program, "run", self.manifests, "--admin", f"{LOOPBACK}:{self.admin_port}", *self.arguments]
        self.process = Process(command, self.log, env=self.environment, cwd=self.folder)
        self.process.wait_until(lambda: self.get("/readyz")[0] == 200, "the gateway being ready", seconds=60)
        return self

    def kill(self):
        if self.process:
            self.process.kill()

    def workers(self):
        """Their process IDs."""
        listed = subprocess.run(["ps", "-o", "pid=", "--ppid", str(self.process.pid)], capture_output=True, check=False)
        return sorted(map(int, listed.stdout.split()))

    def restart(self):
        """As after a crash."""
        self.kill()
        return self.run()

    @contextlib.contextmanager
    def changing_revision(self):
        """Waits, at the end of the block, until what the block wrote is in force."""
        before = self.status()["revision"]
        yield
        try:
            eventually(lambda: self.status()["revision"] != before, "a new revision")
        except AssertionError as failure:
            raise AssertionError(f"{failure}; status: {self.status()}") from None

    def reload(self, *resources, **settings):
        with self.changing_revision():
            self.write(self.text(*resources, **settings))

    def get(self, path):
        """The status code and text of a page of the admin port."""
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, self.admin_port, timeout=PATIENCE)) as admin:
            admin.request("GET", path)
            response = admin.getresponse()
            return response.status, response.read().decode()

    def status(self):
        return json.loads(self.get("/status")[1])

    def samples(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The sum of the series that have these labels, of which there must be one at least."""
        values = [s.value for s in self.samples() if s.name == name and labels.items() <= s.labels.items()]
        assert values, f"there is no series {name}{labels}"
        return sum(values)

    def outcomes(self, stage):
        """How many messages met each outcome at `publish` or `deliver`, leaving out those that none met."""
        counts = {}
        for name, labels, value, *_ in self.samples():
            if name == "sluicegate_messages_total" and labels["stage"] == stage and value:
                counts[labels["outcome"]] = counts.get(labels["outcome"], 0) + value
        return counts

    def output(self):
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def records(self, **fields):
        """The log records so far that have these fields. Every complete line must be JSON."""
        records = map(json.loads, self.output().split("\n")[:-1])
        return [record for record in records if all(record.get(key) == value for key, value in fields.items())]

    def record(self, **fields):
        """Waits for a log record that has these fields."""
        return eventually(lambda: self.records(**fields), f"a log record with {fields}")[0]


@contextlib.contextmanager
def supervised(folder, broker_port, **options):
    """A gateway that is not started yet. At the end it is killed, and a traceback in its log fails the test."""
    with Gateway(folder, broker_port, **options) as gateway:
        try:
            yield gateway
        finally:
            output = gateway.output()
            print(output[-4000:])  # pytest shows this only beside a failure.
    assert "Traceback (most recent call last)" not in output, output[output.find("Traceback") :][:4000]
