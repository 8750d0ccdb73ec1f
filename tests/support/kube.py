"""kubectl and helm against one cluster, and a namespace of it as a test uses it."""

import json
import os
import secrets
import subprocess

from support.manifests import to_yaml
from support.processes import eventually
from support.programs import CHECKOUT, require

CHART = CHECKOUT / "helm"
ENDPOINT = "messagingendpoint/test"


class Cluster:
    def __init__(self, environment=None):
        """Without an `environment`, it is the cluster that KUBECONFIG names."""
        self._environment = os.environ | (environment or {})

    def _run(self, program, arguments, text=None, check=True):
        command = [require(program), *map(str, arguments)]
        done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=170, env=self._environment)
        assert not (check and done.returncode), f"{' '.join(command)}: {done.stderr}"
        return done

    def kubectl(self, *arguments, **options):
        return self._run("kubectl", arguments, **options)

    def helm(self, *arguments, values=None, **options):
        given = ("--values", "-") if values else ()
        return self._run("helm", (*arguments, *given), text=json.dumps(values), **options)

    def namespace(self, name=None):
        name = name or f"test-{secrets.token_hex(4)}"
        self.kubectl("create", "namespace", name)
        return Namespace(self, name)


class Namespace:
    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("--namespace", self.name, *arguments, **options)

    def apply(self, *objects, flags=()):
        return self.kubectl("apply", "-f", "-", *flags, text=to_yaml(objects))

    def refusal(self, obj, *flags):
        """What kubectl says when the API server turns `obj` away."""
        done = self.kubectl("apply", "-f", "-", *flags, text=to_yaml([obj]), check=False)
        assert done.returncode, f"it was accepted: {done.stdout}"
        return done.stderr

    def get(self, *what):
        """An object or a list, or None."""
        return json.loads(self.kubectl("get", *what, "--ignore-not-found", "-o", "json").stdout or "null")

    def condition(self, what, kind):
        """The condition, if it speaks of the object's present generation, or else {}."""
        found = self.get(what)
        wanted = {"type": kind, "observedGeneration": found["metadata"]["generation"]}
        return next((each for each in found["status"]["conditions"] if wanted.items() <= each.items()), {})

    def wait_for(self, what, kind, reason=None, **options):
        """Waits until a condition has this reason, or without one until it is True, and returns it."""
        __tracebackhide__ = True

        def probe():
            found = self.condition(what, kind)
            assert found.get("reason") == (reason or kind), found
            return found

        return eventually(probe, f"{kind} on {what} being {reason or 'True'}", tolerate=(AssertionError,), **options)

    def event_reasons(self, name):
        found = self.get("events", "--field-selector", f"involvedObject.name={name}") or {"items": []}
        return [event["reason"] for event in found["items"]]


def pod(name="broker", endpoint="test", *, annotations=None, **spec):
    labels = {"sluicegate.io/endpoint": endpoint} if endpoint else {}
    metadata = {"name": name, "labels": labels, "annotations": annotations or {}}
    spec = {"containers": [{"name": "broker", "image": "broker:1"}]} | spec
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
