"""Which messages a filter sees."""

from collections.abc import Sequence
from dataclasses import dataclass

from sluicegate.filters.codecs import DATA_TYPES, PROTOBUF_TYPES
from sluicegate.filters.formats import JSON, XML, Format
from sluicegate.filters.message import Message
from sluicegate.filters.mime import MimeSet


@dataclass(frozen=True, slots=True)
class Scope:
    types: MimeSet
    formats: tuple[Format, ...]  # it also sees content of these that is labelled as something else
    takes_unlabelled: bool = False
    takes_schemas: bool = False  # it sees every message that has a schema

    def sees(self, message: Message) -> bool:
        label = message.content_type
        if label in self.types or (self.takes_schemas and message.coding and message.coding.schema):
            return True
        if message.is_declared:
            return False
        if self.takes_unlabelled and not message.is_labelled:
            return True
        # A filter for one kind of JSON, such as application/geo+json, is not meant for the other kinds.
        return any(label not in each.types and each.is_found_in(message) for each in self.formats)


def scope_of(own_types: Sequence[str], stated_types: Sequence[str] | None = None) -> Scope | None:
    """From the MIME types of a filter type, and those that a filter states instead. None stands for every message."""
    types = MimeSet(stated_types or own_types)
    if types.everything:
        return None
    entries = (*own_types, *(stated_types or ()))
    formats = tuple(each for each in (JSON, XML) if any(entry in each.types for entry in entries))
    # Nor can a label hide Protobuf from a filter that names one of its types.
    for_protobuf = not stated_types or any(each in types for each in PROTOBUF_TYPES)
    return Scope(types, formats, takes_schemas=for_protobuf and tuple(own_types) == DATA_TYPES)
