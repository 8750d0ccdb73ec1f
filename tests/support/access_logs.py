"""Access logs in the gateway's format, without a gateway."""

import json

_STAGES = {"Publish": "publish", "Send": "publish"}


def record(action, client="", outcome="forwarded", **fields):
    """Publish and Send are messages. A delivery is Subscribe or Receive with `stage="deliver"`."""
    head = {"time": "2026-03-02T09:14:07.512Z", "endpoint": "test", "action": action}
    stage = {"stage": _STAGES[action]} if action in _STAGES else {}
    tail = {"address": "10.0.3.7", "protocol": "MQTT", "listener": "mqtt"}
    return head | stage | {"outcome": outcome, "count": 1, "client": client} | tail | fields


def as_lines(records):
    return (json.dumps(each, separators=(",", ":")) + "\n" for each in records)


def save_log(path, records):
    with path.open("w") as file:
        file.writelines(as_lines(records))
    return path
