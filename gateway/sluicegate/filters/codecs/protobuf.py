"""Protobuf, read by one message type of a definition."""

import struct
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError

from sluicegate.filters.codecs.base import Edits, spell_bytes, spell_float, spell_key
from sluicegate.filters.codecs.protobuf_cost import CostEstimate
from sluicegate.filters.codecs.protoc import DefinitionError, compile_definitions
from sluicegate.filters.content_limits import Reserve, check_size
from sluicegate.filters.errors import ContentError
from sluicegate.resources.faults import nearest

_FLOAT = struct.Struct("f")


def protobuf_codec(definitions: Mapping[str, str], name: str | None) -> "Protobuf":
    """For a message type of the first definition, or for its only one. Raises DefinitionError."""
    return _codec(compile_definitions(tuple(definitions.items())), name)


@lru_cache(maxsize=512)
def _codec(compiled: bytes, name: str | None) -> "Protobuf":
    pool, files = descriptor_pool.DescriptorPool(), descriptor_pb2.FileDescriptorSet.FromString(compiled).file
    try:
        for file in files:
            pool.Add(file)
    except TypeError as error:
        raise DefinitionError(f"bad definition: {error}") from None
    own = [each.full_name for each in pool.FindFileByName(files[-1].name).message_types_by_name.values()]
    try:
        return Protobuf(pool.FindMessageTypeByName((name or (own[0] if len(own) == 1 else "")).removeprefix(".")))
    except KeyError:
        guess = name and (next((each for each in own if each.endswith(f".{name}")), None) or nearest(name, own))
        problem = f"the definition has no message {name!r}" if name else "the message type is not named"
        choices = f"did you mean {guess}?" if guess else f"it defines {', '.join(own[:20]) or 'none'}"
        raise DefinitionError(f"{problem}; {choices}") from None


class Protobuf:
    def __init__(self, descriptor: Any) -> None:
        self._name, self._class = descriptor.full_name, message_factory.GetMessageClass(descriptor)
        self._cost, self._defaults = CostEstimate(descriptor), cache(_defaults)

    def decode(self, content: bytes, reserve: Reserve) -> Any:
        check_size(content, 0)
        try:
            reserve(self._cost.of(content))
            return self._data(self._class.FromString(content))
        except (DecodeError, IndexError):
            raise ContentError(f"the content is not a valid {self._name}") from None

    def edit(self, content: bytes, data: Any, edits: Edits) -> bytes:
        message = self._class.FromString(content)
        _edit_message(message, edits)
        return message.SerializePartialToString(deterministic=True)

    def encode(self, data: Any) -> bytes:
        try:
            return json_format.ParseDict(data, self._class()).SerializePartialToString(deterministic=True)
        except (json_format.ParseError, TypeError) as error:
            raise ValueError(f"it is not a {self._name}: {' '.join(str(error).split())}") from None

    def _data(self, message: Any) -> dict[str, Any]:
        data = self._defaults(message.DESCRIPTOR).copy()
        for field, value in message.ListFields():
            if not field.is_repeated:
                data[_name_of(field)] = self._value(field, value)
            elif of_values := _map_values(field):
                data[field.name] = {spell_key(key): self._value(of_values, value[key]) for key in sorted(value)}
            else:
                data[_name_of(field)] = [self._value(field, item) for item in value]
        return data

    def _value(self, field: Any, value: Any) -> Any:
        return self._data(value) if field.message_type else _scalar(field, value)


def _defaults(descriptor: Any) -> dict[str, Any]:
    """The fields that have a value even when they are not set."""
    return {
        field.name: ({} if _map_values(field) else []) if field.is_repeated else _scalar(field, field.default_value)
        for field in descriptor.fields
        if not field.has_presence
    }


def _scalar(field: Any, value: Any) -> Any:
    if type(value) is float:
        return spell_float(_shortest(value) if field.type == Field.TYPE_FLOAT else value)
    if field.enum_type and (known := field.enum_type.values_by_number.get(value)):
        return known.name
    return spell_bytes(value) if type(value) is bytes else value


def _shortest(value: float) -> float:
    """A 32-bit float as its sender wrote it: 48.1, and not 48.099998474121094."""
    for digits in range(6, 10):
        if abs(short := float(f"{value:.{digits}g}")) < 3.4028235e38 and _FLOAT.pack(short) == _FLOAT.pack(value):
            return short
    return value


def _name_of(field: Any) -> str:
    return f"[{field.full_name}]" if field.is_extension else str(field.name)


def _map_values(field: Any) -> Any:
    """The field for the values of a map, or None if this is no map."""
    entry = field.message_type
    return entry.fields_by_name["value"] if entry and entry.GetOptions().map_entry else None


def _edit_message(message: Any, edits: Edits) -> None:
    present = {_name_of(field): (field, value) for field, value in message.ListFields()}
    for name, edit in edits.items():
        field, value = present.get(str(name)) or (message.DESCRIPTOR.fields_by_name[name], None)
        if isinstance(edit, dict):
            _edit_items(field, value, edit) if field.is_repeated else _edit_message(value, edit)
        elif edit is None or field.type != Field.TYPE_STRING or field.is_repeated:
            message.ClearExtension(field) if field.is_extension else message.ClearField(name)
        elif field.is_extension:
            message.Extensions[field] = edit
        else:
            setattr(message, field.name, edit)


def _edit_items(field: Any, items: Any, edits: Edits) -> None:
    of_values = _map_values(field)
    keys: dict[Any, Any] = {spell_key(key): key for key in items} if of_values else {}
    removed = set()
    for step, edit in edits.items():
        key = keys.get(step, step)
        if isinstance(edit, dict):
            _edit_message(items[key], edit)
        elif edit is not None and (of_values or field).type == Field.TYPE_STRING:
            items[key] = edit
        elif of_values:
            del items[key]
        else:
            removed.add(key)
    if removed:  # all at once, as each deletion would move the items after it
        kept = [item for position, item in enumerate(items) if position not in removed]
        del items[:]
        items.extend(kept)
