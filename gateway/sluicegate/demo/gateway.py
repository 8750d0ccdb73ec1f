"""`sluicegate run` on a copy of the example's manifests."""

import http.client
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import yaml
from prometheus_client.parser import text_string_to_metric_families

from sluicegate.demo import DemoFailure
from sluicegate.demo.brokers import Broker
from sluicegate.demo.processes import LOOPBACK, serving


def example_folder() -> Path:
    """A wheel carries the example beside this module. An editable install finds it in the checkout."""
    here = Path(__file__).resolve().parent
    bundled = here / "air-traffic"
    return bundled if bundled.is_dir() else here.parents[2] / "examples" / "air-traffic"


class Gateway:
    def __init__(self, folder: Path, broker: Broker, port: int, admin_port: int) -> None:
        self.port, self.broker = port, broker
        self._folder, self._admin_port = folder, admin_port
        self._manifests, self._log = folder / "air-traffic.yaml", folder / "gateway.log"
        paths = sorted(example_folder().glob("*.yaml"))
        if not paths:
            raise DemoFailure(f"the example's manifests are missing from {example_folder()}")
        self._documents = [document for path in paths for document in yaml.safe_load_all(path.read_bytes())]
        endpoint = self._spec("air-traffic")
        endpoint["listeners"][0]["port"] = port
        endpoint["broker"]["mqtt"].update(port=broker.port, version=broker.mqtt_version)
        endpoint["broker"]["flavor"] = "Generic"

    @contextmanager
    def running(self) -> Iterator[None]:
        self._save()
        admin = f"{LOOPBACK}:{self._admin_port}"
        command = [sys.executable, "-m", "sluicegate", "run", str(self._manifests), "--admin", admin]
        # Settings that the user keeps for a gateway of their own are not meant for this one.
        env = {name: value for name, value in os.environ.items() if not name.startswith("SLUICEGATE_")}
        env["XDG_STATE_HOME"] = str(self._folder)
        with serving("the gateway", command, [self.port, self._admin_port], self._log, env):
            yield

    def list_controllers(self, users: Sequence[str]) -> None:
        """Edits the policy on disk, as a person would."""
        self._spec("controllers")["clients"]["userIDs"] = list(users)
        self._save()

    def revision(self) -> str:
        return str(json.loads(self._get("/status"))["revision"])

    def counts(self) -> Counter[tuple[str, str]]:
        """Messages by stage and outcome."""
        counts: Counter[tuple[str, str]] = Counter()
        for family in text_string_to_metric_families(self._get("/metrics")):
            for sample in family.samples:
                if sample.name == "sluicegate_messages_total":
                    counts[sample.labels["stage"], sample.labels["outcome"]] += int(sample.value)
        return counts

    def refusal_of(self, client_id: str) -> dict[str, Any] | None:
        """The first refusal of this client in the log."""
        records = (json.loads(line) for line in self._log.read_bytes().split(b"\n")[:-1] if line.startswith(b"{"))
        return next((r for r in records if r.get("event") == "refused" and r.get("client") == client_id), None)

    def _spec(self, name: str) -> Any:
        return next(document["spec"] for document in self._documents if document["metadata"]["name"] == name)

    def _save(self) -> None:
        draft = self._folder / "draft"
        draft.write_text(yaml.safe_dump_all(self._documents))
        draft.replace(self._manifests)

    def _get(self, path: str) -> str:
        try:
            with closing(http.client.HTTPConnection(LOOPBACK, self._admin_port, timeout=10)) as admin:
                admin.request("GET", path)
                return admin.getresponse().read().decode()
        except (OSError, http.client.HTTPException) as error:
            raise DemoFailure(f"the gateway stopped answering: {error}") from error
