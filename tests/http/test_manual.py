import json
import re
import subprocess

from support.manifests import messaging_policy
from support.programs import CHECKOUT, require


def test_the_manuals_requests_for_topics_give_the_answer_that_it_shows(site):
    site.serve(messaging_policy("p", "track/*"), topics=[{"topic": "track/*", "meta": "<Track/>"}])
    manual = (CHECKOUT / "docs" / "http.md").read_text()
    part = manual.partition("## Publishing")[2].partition("## Following")[0]
    script = "".join(re.findall(r"```sh\n(.*?)```", part, re.S)).replace("localhost:8080", f"127.0.0.1:{site.port}")
    script = script.replace("curl ", f"{require('curl')} --noproxy '*' --fail --silent --write-out '\\n' ")
    printed = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True).stdout
    shown = json.loads(re.search(r"```json\n(.*?)```", part, re.S)[1])
    assert [json.loads(line) for line in printed.split("\n") if line] == [shown, shown]
