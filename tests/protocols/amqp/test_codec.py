"""The codec against pamqp, and against what pamqp would never write."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pamqp import commands, encode

from sluicegate.dialects.base import Unsupported
from sluicegate.protocols.amqp.codec import Reader, content_frames, decode_properties, encode_properties, method_frame
from sluicegate.protocols.amqp.fields import DEEPEST_TABLE, decode_table, encode_table, sized
from sluicegate.protocols.amqp.methods import Method
from sluicegate.protocols.amqp.operations import envelope_of
from sluicegate.protocols.errors import ProtocolError
from support.amqp import publish, split

_CODES = {"octet": "o", "short": "h", "long": "l", "longlong": "q", "shortstr": "s", "longstr": "S", "table": "t"}


def read(*pieces):
    reader, found = Reader(4096), []
    for piece in pieces:
        reader.feed(piece)
        found += iter(reader.command, None)
    assert not (reader.promised or reader.held)
    return found


@pytest.mark.parametrize("method", Method, ids=lambda method: method.label)
def test_a_method_has_the_number_and_fields_that_pamqp_knows(method):
    known = commands.INDEX_MAPPING[method]
    kinds = "".join(_CODES.get(known.amqp_type(name), ".") for name in known.attributes())
    while ".." in kinds:
        kinds = kinds.replace("..", ".")
    assert known.name.lower() == method.label.replace("-", "")
    assert kinds.replace(".", "o").replace("hshh", "hsl") == method.layout


@given(st.binary(max_size=300), st.integers(1, 100), st.integers(1, 40))
def test_a_message_reads_the_same_however_it_is_framed_and_cut(body, step, cut):
    data = publish("k", body, step=step, content_type="a/b", priority=3, headers={"n": 1}, user_id="u")
    (command,) = read(*(data[at : at + cut] for at in range(0, len(data), cut)))
    assert encode_properties(decode_properties(command.properties)) == command.properties
    again = method_frame(1, command.method, *command.values) + content_frames(
        1, command.properties, command.body, step + 8
    )
    assert again == data and split(again)[0].body == body


def test_headers_of_every_type_are_properties():
    when = datetime.fromtimestamp(5, UTC)
    headers = {"t": True, "n": -7, "big": 2**40, "f": 0.5, "d": Decimal("1.25"), "s": "é", "v": None, "T": when}
    (command,) = read(publish("k", headers=headers | {"list": [1, {"a": "b"}], "x": bytearray(b"\xff")}))
    assert envelope_of(decode_properties(command.properties), b"").properties == {
        "t": "true",
        "n": "-7",
        "big": str(2**40),
        "f": "0.5",
        "d": "1.25",
        "s": "é",
        "T": "5",
        "list": '[1,{"a":"b"}]',
        "x": "\ufffd",
    }


def test_a_repeated_key_is_refused_at_any_depth():
    twice = 2 * encode.field_table({"a": 1})[4:]
    for table in (twice, encode_table({b"list": sized(b"A", sized(b"F", twice))})):
        with pytest.raises(Unsupported, match="repeated"):
            decode_table(table)


def test_nesting_is_bounded():
    value = b"V"
    for _ in range(DEEPEST_TABLE):
        value = sized(b"A", value)
    assert decode_table(b"\1k" + value)
    with pytest.raises(ProtocolError, match="nested"):
        decode_table(b"\1k" + sized(b"A", value))


@pytest.mark.parametrize("table", [b"\5k", b"\1k", b"\1kI\0", b"\1k?", b"\1kS\0\0\0\2a", b"\1kA\0\0\0\1I"])
def test_a_broken_table_is_an_error(table):
    with pytest.raises(ProtocolError):
        decode_table(table)
