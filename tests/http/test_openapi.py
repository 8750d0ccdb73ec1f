"""Schemathesis sends what the served document allows and forbids, and holds each answer to it."""

import subprocess

from sluicegate import __version__
from support.manifests import access_filter, messaging_policy
from support.processes import LOOPBACK
from support.programs import require

# 501 is a documented answer: this broker has no queues. A rule or query that fits the schema may still not compile.
SETTINGS = """
[checks]
not_a_server_error.expected-statuses = ["2xx", "4xx", "501"]
positive_data_acceptance.expected-statuses = ["2xx", "400", "403", "404", "413", "422", "501"]
negative_data_rejection.expected-statuses = ["4xx", "501"]
"""


def test_the_gateway_answers_as_its_document_says(site, source, tmp_path):
    source.publish("track/d1", b"\xff", retain=True)
    site.serve(
        messaging_policy("topics", "*", except_=["0*"], filters=["short"]),
        messaging_policy("sharing", None, "Control", subscription="w*"),
        access_filter("short", "ContentLength", "8"),
        topics=[{"topic": "track/*", "meta": "<Track/>"}],
    )
    assert site.web().get("/openapi.json").json()["info"]["version"] == __version__
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    command = [require("schemathesis"), "run", f"http://{LOOPBACK}:{site.port}/openapi.json"]
    command += ["--generation-deterministic", "--max-examples=10", "--phases=examples,coverage,fuzzing"]
    command += ["--suppress-health-check=all", "--no-color"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Tested: 6" in run.stdout
