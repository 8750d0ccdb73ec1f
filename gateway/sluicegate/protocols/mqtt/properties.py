"""MQTT 5 properties. Editing a block leaves the others in it byte for byte as they were."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import lru_cache
from types import MappingProxyType

from sluicegate.protocols.mqtt.codec import Code, ProtocolError, Reader, binary, string, varint


class Property(IntEnum):
    PAYLOAD_FORMAT = 1
    MESSAGE_EXPIRY = 2
    CONTENT_TYPE = 3
    RESPONSE_TOPIC = 8
    CORRELATION_DATA = 9
    SUBSCRIPTION_ID = 11
    SESSION_EXPIRY = 17
    ASSIGNED_CLIENT_ID = 18
    SERVER_KEEP_ALIVE = 19
    AUTHENTICATION_METHOD = 21
    AUTHENTICATION_DATA = 22
    REQUEST_PROBLEM_INFORMATION = 23
    WILL_DELAY = 24
    REQUEST_RESPONSE_INFORMATION = 25
    RESPONSE_INFORMATION = 26
    SERVER_REFERENCE = 28
    REASON_STRING = 31
    RECEIVE_MAXIMUM = 33
    TOPIC_ALIAS_MAXIMUM = 34
    TOPIC_ALIAS = 35
    MAXIMUM_QOS = 36
    RETAIN_AVAILABLE = 37
    USER = 38
    MAXIMUM_PACKET_SIZE = 39
    WILDCARDS_AVAILABLE = 40
    SUBSCRIPTION_IDS_AVAILABLE = 41
    SHARED_SUBSCRIPTIONS_AVAILABLE = 42


Pair = tuple[str, str]
Value = int | str | bytes | Pair

# How each is encoded (MQTT 5, 2.2.2.2).
_WIDTHS = (
    dict.fromkeys((1, 23, 25, 36, 37, 40, 41, 42), 1)
    | dict.fromkeys((19, 33, 34, 35), 2)
    | dict.fromkeys((2, 17, 24, 39), 4)
)
_STRINGS = frozenset((3, 8, 18, 21, 26, 28, 31))
_BINARIES = frozenset((9, 22))
_NEVER_ZERO = frozenset((Property.SUBSCRIPTION_ID, Property.RECEIVE_MAXIMUM, Property.MAXIMUM_PACKET_SIZE))

# In one packet. They are bounded apart, as the broker adds identifiers to whatever the publisher was allowed.
MOST_USER_PROPERTIES = 4096
MOST_IDENTIFIERS = 32_768
LONGEST_CACHED_BLOCK = 256


class Properties:
    """One immutable block. `encoded` includes its length."""

    def __init__(self, block: bytes = b"") -> None:
        self.encoded = varint(len(block)) + block
        self._items: list[tuple[int, bytes]] = []
        self._single: dict[int, int | str | bytes] = {}
        user: list[Pair] = []
        identifiers: list[int] = []
        reader = Reader(block)
        while not reader.at_end:
            start, key = reader.at, reader.integer(1)
            value = _read_value(reader, key)
            if value == 0 and key in _NEVER_ZERO:
                raise ProtocolError(f"{Property(key).name} is zero", Code.PROTOCOL_ERROR)
            if isinstance(value, tuple):
                user.append(value)
            elif key == Property.SUBSCRIPTION_ID:
                identifiers.append(int(value))
            elif key in self._single:
                raise ProtocolError(f"{Property(key).name} is given twice", Code.PROTOCOL_ERROR)
            else:
                self._single[key] = value
            self._items.append((key, block[start : reader.at]))
            if len(user) > MOST_USER_PROPERTIES or len(identifiers) > MOST_IDENTIFIERS:
                most = f"{MOST_USER_PROPERTIES} user properties or {MOST_IDENTIFIERS} subscription identifiers"
                raise ProtocolError(f"a packet has more than {most}", Code.QUOTA_EXCEEDED)
        self.user, self.identifiers = tuple(user), tuple(identifiers)
        self.user_values: Mapping[str, str] = MappingProxyType(dict(reversed(user)))  # the first of a name counts
        self.content_type = self.text(Property.CONTENT_TYPE)

    def __contains__(self, key: Property) -> bool:
        return key in self._single

    def number(self, key: Property, default: int) -> int:
        value = self._single.get(key)
        return value if isinstance(value, int) else default

    def text(self, key: Property) -> str | None:
        value = self._single.get(key)
        return value if isinstance(value, str) else None

    def binary(self, key: Property) -> bytes | None:
        value = self._single.get(key)
        return value if isinstance(value, bytes) else None

    def replace(self, changes: Mapping[Property, Value | list[int] | list[Pair] | None]) -> "Properties":
        """A block in which each key has the value given: none for None, several for a list."""
        kept = [encoded for key, encoded in self._items if key not in changes]
        for key, change in changes.items():
            values: Iterable[Value] = () if change is None else change if isinstance(change, list) else (change,)
            kept += (bytes((key,)) + _encode_value(key, value) for value in values)
        return parse_properties(b"".join(kept))


NO_PROPERTIES = Properties()
_parse_cached = lru_cache(maxsize=1024)(Properties)


def parse_properties(block: bytes) -> Properties:
    return _parse_cached(block) if len(block) <= LONGEST_CACHED_BLOCK else Properties(block)


def with_numbers(properties: Properties, *changes: tuple[Property, int]) -> Properties:
    """`replace` for numbers, where 0 removes the key. Most clients of a fleet ask for the same, so it is remembered."""
    edit = _with_numbers if len(properties.encoded) <= LONGEST_CACHED_BLOCK else _with_numbers.__wrapped__
    return edit(properties, changes)


@lru_cache(maxsize=256)
def _with_numbers(properties: Properties, changes: tuple[tuple[Property, int], ...]) -> Properties:
    return properties.replace({key: number or None for key, number in changes})


def read_properties(reader: Reader, v5: bool = True) -> Properties:
    return parse_properties(reader.take(reader.varint())) if v5 else NO_PROPERTIES


def _read_value(reader: Reader, key: int) -> Value:
    if key in _WIDTHS:
        return reader.integer(_WIDTHS[key])
    if key in _STRINGS:
        return reader.string()
    if key in _BINARIES:
        return reader.binary()
    if key == Property.USER:
        return reader.string(), reader.string()
    if key == Property.SUBSCRIPTION_ID:
        return reader.varint()
    raise ProtocolError(f"property {key} is unknown")


def _encode_value(key: int, value: Value) -> bytes:
    if isinstance(value, int):
        return value.to_bytes(_WIDTHS[key]) if key in _WIDTHS else varint(value)
    if isinstance(value, tuple):
        return string(value[0]) + string(value[1])
    return string(value) if isinstance(value, str) else binary(value)
