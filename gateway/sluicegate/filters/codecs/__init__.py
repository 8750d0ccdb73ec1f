"""The formats whose content filters read as they read JSON. Each library is loaded when it is first needed."""

import re
from functools import lru_cache
from importlib import import_module

from sluicegate.filters.codecs.base import Codec
from sluicegate.filters.mime import essence

_MODULES = {
    "application/cbor": "cbor",
    "application/msgpack": "message_pack",
    "application/x-msgpack": "message_pack",
    "application/vnd.msgpack": "message_pack",
}
DATA_TYPES = ("application/json", *_MODULES)
PROTOBUF_TYPES = ("application/protobuf", "application/x-protobuf", "application/vnd.google.protobuf")

_LONGEST_TYPE = 256
# No document of CBOR or MessagePack begins so, which leaves JSON under their labels one reading.
_JSON_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r\n]*+[{\[][^\0]")


def labelled_codec(content_type: str, content: bytes) -> Codec | None:
    """The codec that a label calls for, or None for JSON."""
    codec = _for_type(content_type if len(content_type) < _LONGEST_TYPE else essence(content_type)[-_LONGEST_TYPE:])
    return None if codec is None or _JSON_OPENING.match(content) else codec


@lru_cache(maxsize=128)
def _for_type(content_type: str) -> Codec | None:
    mime_type = essence(content_type)
    module = "cbor" if mime_type.endswith("+cbor") else _MODULES.get(mime_type)
    return import_module(f"{__name__}.{module}").CODEC if module else None
