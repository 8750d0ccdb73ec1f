"""Writes the samples of the stores: `python -m formats.record PROGRAM`, with the `sluicegate` of a release."""

import json
import sys
import tempfile
from pathlib import Path

from formats.scenario import RecordingMqttBroker, RecordingStompBroker, Site, play
from formats.stores import SAMPLES, RedisStore, SqliteStore
from support.gateway import supervised

for kind in (SqliteStore, RedisStore):
    with (
        tempfile.TemporaryDirectory() as folder,
        kind(Path(folder, "store")) as store,
        RecordingMqttBroker() as mqtt,
        RecordingStompBroker() as stomp,
        supervised(Path(folder, "gateway"), mqtt.port, program=Path(sys.argv[1]).absolute()) as gateway,
    ):
        seen = play(Site(gateway, store), store, mqtt, stomp)
        store.save_sample()
        (SAMPLES / "broker.json").write_text(json.dumps(seen, indent=2, ensure_ascii=False) + "\n")
