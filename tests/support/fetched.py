"""The Java servers that `scripts/fetch-servers` gets with Maven, on free loopback ports."""

import json
import shutil
from urllib.parse import urlencode
from urllib.request import urlopen

from support.activemq import PASSWORDS, QUICK_START
from support.mqtt import Server
from support.processes import LOOPBACK, PATIENCE, Process, free_port
from support.programs import CHECKOUT, require
from support.stomp import StompBroker


def fetched(name):
    folder = CHECKOUT / ".tools" / "servers" / name
    assert (folder / "pom.xml").exists(), f"{name} has not been fetched: run `make test-brokers`"
    return folder


class _JavaBroker(StompBroker):
    """It speaks STOMP and MQTT, and admits guest with the password guest, and clients that give no login."""

    def __init__(self, folder):
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.mqtt = folder, Server()

    def close_clients(self):
        super().close_clients()
        self.mqtt.__exit__()

    def start(self):
        name = self.flavor.lower()
        command = [require("java"), "-Xmx512m", *QUICK_START, "-cp", fetched(name) / "*"]
        command += [CHECKOUT / "tests" / "brokers" / "servers" / name / "Broker.java"]
        command += [f"{LOOPBACK}:{self.stomp_port}", f"{LOOPBACK}:{self.mqtt.port}", *map(":".join, PASSWORDS.items())]
        self.process = Process(command, self.folder / f"{name}.log", cwd=self.folder)
        self.process.wait_until(lambda: "\nready\n" in self.process.output(), f"{self.flavor} starting", seconds=120)
        return self


class ActiveMQ6(_JavaBroker):
    flavor = "ActiveMQ"


class Artemis(_JavaBroker):
    flavor = "Artemis"


class Keycloak(Process):
    """It serves one realm, given in the form of its exports."""

    def __init__(self, folder, realm):
        home, port = (
            shutil.copytree(fetched("keycloak"), folder / "keycloak"),
            free_port(),
        )  # it keeps its data in there
        self.issuer = f"http://{LOOPBACK}:{port}/realms/{realm['realm']}"
        (home / "data" / "import").mkdir(parents=True)
        (home / "data" / "import" / "realm.json").write_text(json.dumps(realm))
        command = [home / "bin" / "kc.sh", "start", "--optimized", "--import-realm", "--cache=local"]
        command += ["--http-enabled=true", "--hostname-strict=false", f"--http-host={LOOPBACK}"]
        environment = {"JAVA_OPTS": " ".join(["-Xmx768m", *QUICK_START])}
        super().__init__([*command, f"--http-port={port}"], folder / "keycloak.log", env=environment)

    def wait_until_ready(self):
        self.wait_until(lambda: self._get(".well-known/openid-configuration"), "Keycloak starting", seconds=170)

    def token(self, **grant):
        return self._get("protocol/openid-connect/token", urlencode(grant).encode())["access_token"]

    def _get(self, path, form=None):
        with urlopen(f"{self.issuer}/{path}", form, PATIENCE) as answer:
            return json.load(answer)
