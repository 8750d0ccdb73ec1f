"""Reading, copying and filling the two stores by docs/formats.md alone, without the gateway's code."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

from support.valkey import Valkey

SAMPLES = Path(__file__).with_name("state-1")
PREFIX = "sluicegate:test:"


class SqliteStore:
    sample = SAMPLES / "test.sqlite3"

    def __init__(self, folder):
        folder.mkdir(parents=True)
        self.option, self._file = folder, folder / "test.sqlite3"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def load_sample(self):
        shutil.copyfile(self.sample, self._file)

    def save_sample(self):
        self._query("PRAGMA wal_checkpoint(TRUNCATE)")
        shutil.copyfile(self._file, self.sample)

    def layout(self):
        return self._query("PRAGMA user_version") + self._query("SELECT sql FROM sqlite_master ORDER BY name")

    def rows(self):
        """For each key, its value and its labels."""
        found, query = {}, "SELECT key, value, label, time FROM rows LEFT JOIN labels USING (key)"
        for key, value, label, time in self._query(query):
            found.setdefault(key, (value.decode(), {}))[1].update({label: time} if label else {})
        return found

    def put(self, key, value, labels):
        self._query("INSERT INTO rows VALUES (?, ?)", key, value.encode())
        for label, time in labels.items():
            self._query("INSERT INTO labels VALUES (?, ?, ?)", key, label, time)

    def _query(self, statement, *values):
        with contextlib.closing(sqlite3.connect(self._file, isolation_level=None)) as database:
            return database.execute(statement, values).fetchall()


class RedisStore(Valkey):
    sample = SAMPLES / "redis.json"

    def __init__(self, folder):
        super().__init__(folder)
        self.option = self.url

    def load_sample(self):
        write = {"string": self.client.set, "hash": lambda key, value: self.client.hset(key, mapping=value)}
        for key, entry in json.loads(self.sample.read_text()).items():
            write.get(entry["type"], self.client.zadd)(key, entry["value"])

    def save_sample(self):
        self.sample.write_text(json.dumps(self._dump(), indent=2, ensure_ascii=False) + "\n")

    def layout(self):
        """Everything but the rows. The sorted sets must say just what the hash of labels says."""
        dump, sets = self._dump(), {}
        for key, (_, labels) in self.rows().items():
            for label, time in labels.items():
                sets.setdefault(f"{PREFIX}label:{label}", {"type": "zset", "value": {}})["value"][key] = time
        assert {key: dump.pop(key, None) for key in sets} == sets
        return {key: entry["value"] if entry["type"] == "string" else entry["type"] for key, entry in dump.items()}

    def rows(self):
        values, labels = self.client.pipeline().hgetall(PREFIX + "rows").hgetall(PREFIX + "labels").execute()
        return {
            key.decode(): (value.decode(), {label: float(time) for label, time in json.loads(labels[key]).items()})
            for key, value in values.items()
        }

    def put(self, key, value, labels):
        self.client.hset(PREFIX + "rows", key, value)
        self.client.hset(PREFIX + "labels", key, json.dumps({label: repr(time) for label, time in labels.items()}))
        for label, time in labels.items():
            self.client.zadd(f"{PREFIX}label:{label}", {key: time})

    def _dump(self):
        dump = {}
        for key in sorted(self.client.keys()):
            assert self.client.ttl(key) == -1, f"{key} would expire"
            kind = self.client.type(key).decode()
            if kind == "string":
                value = self.client.get(key).decode()
            elif kind == "hash":
                value = {name.decode(): text.decode() for name, text in sorted(self.client.hgetall(key).items())}
            else:
                value = {name.decode(): time for name, time in self.client.zrange(key, 0, -1, withscores=True)}
            dump[key.decode()] = {"type": kind, "value": value}
        return dump
