"""CBOR, MessagePack, Protobuf and compression, with messages from each library's own encoder."""

import base64
import datetime
import decimal
import gzip
import json
import re
import tracemalloc
import zlib

import cbor2
import msgpack
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.filters.chain import Stop, compile_filter, run_chain
from sluicegate.filters.codecs.protobuf import protobuf_codec
from sluicegate.filters.codecs.protoc import DefinitionError
from sluicegate.filters.content_limits import PARSED
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Coding, Message
from sluicegate.identity import Client
from sluicegate.resources.access_filter import AccessFilterSpec

JSON, CBOR, MSGPACK = "application/json", "application/cbor", "application/msgpack"
FORMATS = {
    JSON: (lambda value: json.dumps(value).encode(), json.loads),
    CBOR: (cbor2.dumps, cbor2.loads),
    "application/senml+cbor": (lambda value: cbor2.dumps(value, indefinite_containers=True), cbor2.loads),
    MSGPACK: (msgpack.packb, msgpack.unpackb),
}
PACKERS = [
    ("gzip", gzip.compress, gzip.decompress),
    ("deflate", zlib.compress, zlib.decompress),
    ("deflate", lambda plain: zlib.compress(plain, wbits=-15), lambda packed: zlib.decompress(packed, -15)),
    ("zstd", zstandard.compress, zstandard.decompress),
]
DEFINITIONS = {
    "fleet/van.proto": """
        syntax = "proto3"; package fleet; import "person.proto"; import "google/protobuf/timestamp.proto";
        message Van {
          enum State { PARKED = 0; MOVING = 1; }
          uint64 id = 1; State state = 2; float speed = 3; bytes photo = 4; Person driver = 5;
          repeated Person crew = 6; map<int32, string> notes = 7; optional int32 load = 8; repeated int32 stops = 9;
          google.protobuf.Timestamp seen_at = 10; Van towed = 11;
        }""",
    "person.proto": 'syntax = "proto3"; package fleet; message Person { string name = 1; int32 age = 2; }',
}


def run(kind, query, message, **fields):
    return run_chain([compile_filter("f", AccessFilterSpec(type=kind, query=query, **fields))], message, Client())


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(PARSED, "limit", 20 * 2**20)


KEYS = st.sampled_from("abc")
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(-1e9, 1e9) | st.text('a":,]} ')
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=9)


def edited(value, steps, text):
    if not isinstance(value, dict | list):
        return value
    kept = {}
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if steps[0] not in ("*", key):
            kept[key] = inner
        elif steps[1:] or text:
            kept[key] = edited(inner, steps[1:], text) if steps[1:] else text
    return kept if isinstance(value, dict) else list(kept.values())


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, VALUES), st.lists(st.sampled_from(["a", "b", 0, 1, "*"]), min_size=1, max_size=3))
def test_every_format_is_read_and_edited_alike(value, steps):
    path = "$" + "".join("[*]" if step == "*" else f"[{step!r}]" for step in steps)
    for label, (encode, decode) in FORMATS.items():
        message = Message("t", encode(value), label)
        assert message.data() == value
        for kind, text in (("Redact", None), ("Mask", "***")):
            assert decode(run(kind, path, message).content) == edited(value, steps, text)


def test_what_json_lacks_is_spelt_in_its_types_and_keeps_its_bytes():
    moment = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)
    rest = {1: b"\0\1", "at": moment, "big": 2**70, "sum": decimal.Decimal("1.25"), "re": re.compile("a+"), "x": 1e999}
    message = Message("t", cbor2.dumps(cbor2.CBORTag(55799, rest | {"pilot": "Ana"})), CBOR)
    spelt = {"1": "AAE=", "at": "2026-01-01T00:00:00Z", "big": 2**70, "sum": 1.25, "re": "a+", "x": "Infinity"}
    assert message.data() == spelt | {"pilot": "Ana"}
    assert run("Redact", "$.pilot", message).content == cbor2.dumps(cbor2.CBORTag(55799, rest))

    rest = {1: msgpack.ExtType(5, b"ab"), "at": msgpack.Timestamp(7), "f": 1.5, "long": "x" * 3000, "raw": b"y" * 300}
    message = Message("t", msgpack.packb(rest | {"pilot": "Ana"}, use_single_float=True), MSGPACK)
    assert [message.data()[key] for key in ("1", "at", "f")] == ["YWI=", 7, 1.5]
    assert run("Redact", "$.pilot", message).content == msgpack.packb(rest, use_single_float=True)


@pytest.mark.parametrize(
    ("label", "content", "reason"),
    [
        (CBOR, b"\xa2\x61a\x01\x61a\x02", "not valid CBOR"),
        (CBOR, cbor2.dumps({1: 1, "1": 2}), "repeats a key"),
        (CBOR, cbor2.dumps([shared := ["x"], shared], value_sharing=True), "shared values"),
        (CBOR, cbor2.dumps({(n, n): 0 for n in range(999)}), "has a key"),
        (CBOR, b"\x01\x02", "not valid CBOR"),
        (CBOR, b"\x81" * 300 + b"\0", "too deeply"),
        (CBOR, b"\xc6" * 100_000 + b"\0", "not valid CBOR"),
        (CBOR, b"\x9b" + b"\xff" * 8, "not valid CBOR"),
        (CBOR, b"\xc4\x01", "not valid CBOR"),
        (MSGPACK, b"\x82\xa1a\x01\xa1a\x02", "repeats a key"),
        (MSGPACK, b"\x91" * 100_000 + b"\0", "too deeply"),
        (MSGPACK, b"\x91" * 2000 + b"\0", "not valid MessagePack"),
        (MSGPACK, b"\x01\x02", "not valid MessagePack"),
        (MSGPACK, msgpack.packb([[]] * 600_000), "little but brackets"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_content_without_one_cheap_reading_is_an_error(label, content, reason):
    with pytest.raises(ContentError, match=reason):
        Message("t", content, label).data()


@pytest.mark.parametrize("label", FORMATS)
def test_content_that_is_cut_short_or_damaged_never_makes_a_filter_fail(label):
    content = FORMATS[label][0]({"a": [1.5, "text", {"b": 2**40}], "c": None})
    for end in range(1, len(content)):
        stop = run("Redact", "$..b", Message("t", content[:end], label))
        assert stop.failed and not stop.is_fault
        for byte in range(0, 256, 3):
            result = run("Redact", "$..b", Message("t", content[:end] + bytes([byte]) + content[end + 1 :], label))
            assert not (isinstance(result, Stop) and result.is_fault), (end, byte)


def test_a_binary_label_does_not_hide_json():
    assert run("Redact", "$.a", Message("t", b'{"a":1}', CBOR), mimeTypes=[JSON]).content == b"{}"


def van(content):
    codec = protobuf_codec(DEFINITIONS, "fleet.Van")
    return Message("t", codec.encode(content) if isinstance(content, dict) else content, coding=Coding(codec))


def test_protobuf_has_names_numbers_and_defaults():
    defaults = {"id": 0, "state": "PARKED", "speed": 0.0, "photo": "", "crew": [], "notes": {}, "stops": []}
    assert van({}).data() == defaults
    given = {"id": 2**63, "state": "MOVING", "speed": 48.1, "photo": base64.b64encode(b"\xff").decode(), "load": 0}
    given |= {"notes": {"7": "x"}, "driver": {"name": "Ana", "age": 0}}
    assert van(given | {"seenAt": "1970-01-01T00:00:05Z"}).data() == defaults | given | {
        "seen_at": {"seconds": 5, "nanos": 0}
    }


def test_protobuf_is_edited_in_place_and_keeps_unknown_fields():
    unknown, crew = b"\xf8\x01\x07", [{"name": name, "age": age} for name, age in (("A", 9), ("B", 40), ("C", 50))]
    message = van(van({"id": 1, "crew": crew, "notes": {"1": "x", "2": "y"}, "stops": [4, 5]}).content + unknown)
    redacted = run("Redact", "$.crew[?@.age < 18]\n$.crew[2].name\n$.notes['1']\n$.stops[0]", message)
    assert (
        redacted.content
        == van({"id": 1, "crew": [crew[1], {"age": 50}], "notes": {"2": "y"}, "stops": [5]}).content + unknown
    )
    masked = run("Mask", "$.id\n$.crew[*].*\n$.notes.*\n$.stops", message)
    assert masked.content == van({"crew": [{"name": "***"}] * 3, "notes": {"1": "***", "2": "***"}}).content + unknown


def test_large_protobuf_is_measured_before_it_is_decoded(little_memory):
    assert (
        len(van({"photo": "AAAA" * 2**19, "crew": [{"age": 1}] * 5000, "stops": [300] * 9999}).data()["crew"]) == 5000
    )
    for content in (b"\x32\x00" * 2**20, van({"stops": [1] * 400_000}).content):
        with pytest.raises(ContentError, match=r"limits\.maxMemory"):
            van(content).data()
    with pytest.raises(ContentError, match=r"not a valid fleet\.Van"):
        van(van({"photo": "AAAA" * 9999}).content[:-1]).data()


@pytest.mark.parametrize(
    ("definitions", "name", "problem"),
    [
        ({"a": 'syntax = "proto3";\nmessage A { dobule x = 1; }'}, None, 'line 2, column 13: "dobule" is not defined'),
        ({"a": 'syntax = "proto3";\nimport "b";', "b": "\n\nmessage {"}, None, "line 3, column 9 of b"),
        ({"a": 'syntax = "proto3";\nimport "pyproject.toml";'}, None, "line 2, column 1: Import .* was not found"),
        (DEFINITIONS, "Van", r"did you mean fleet\.Van"),
    ],
)
def test_a_bad_definition_is_refused_with_its_line(definitions, name, problem):
    with pytest.raises(DefinitionError, match=problem):
        protobuf_codec(definitions, name)


@pytest.mark.parametrize(("encoding", "pack", "unpack"), PACKERS)
def test_compressed_content_is_unpacked_and_packed_again(encoding, pack, unpack):
    def sent(content):
        return Message("t", content, "text/plain", coding=Coding(None, encoding))

    packed = pack(b'{"pilot":"Ana","pad":"%s"}' % (b"x" * 900))
    assert unpack(run("Redact", "$.pad", sent(packed)).content) == b'{"pilot":"Ana"}'
    for kind, query in (("Contains", "Ana"), ("ContentLength", "99"), ("Selector", "message.size > 900")):
        assert run(kind, query, sent(packed)).content is packed
    for bad in (packed[:-1], packed + b"more", b"not packed", pack(bytes(2**24 + 1))):
        for kind, query in (("Contains", "Ana"), ("Redact", "$.pad")):
            stop = run(kind, query, sent(bad))
            assert stop.failed and not stop.is_fault
    if encoding != "deflate":
        assert sent(pack(b"a") + pack(b"b")).unpacked().content == b"ab"


@pytest.mark.parametrize(
    ("label", "item"), [(JSON, [1]), (JSON, {"id": 999, "v": "ab"}), (JSON, 1.5), (CBOR, {"id": 999}), (MSGPACK, "ab")]
)
def test_parses_stay_within_their_memory(little_memory, label, item):
    kept, count = [], 10_000
    tracemalloc.start()
    try:
        with pytest.raises(ContentError, match=r"limits\.maxMemory"):
            while count := count * 2:
                for message in [Message("t", FORMATS[label][0]([item] * count), label) for _ in range(2)]:
                    kept.append(message)
                    assert len(message.shared_data()) == count
                    assert tracemalloc.get_traced_memory()[0] - sum(len(each.content) for each in kept) < PARSED.limit
    finally:
        tracemalloc.stop()
    assert len(kept) >= 2


def test_xml_and_unpacked_content_count_against_the_memory_too(little_memory):
    with pytest.raises(ContentError, match=r"limits\.maxMemory"):
        Message("t", b"<a>" + b"<b/>" * 200_000 + b"</a>").xml()
    packed = Message("t", gzip.compress(b'"%s"' % (b"x" * 4_500_000)), coding=Coding(None, "gzip"))
    with pytest.raises(ContentError, match=r"limits\.maxMemory"):
        packed.unpacked().data()
