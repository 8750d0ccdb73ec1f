"""The compiled configuration as it is stored: a JSON `List` of manifests in a ConfigMap, compressed when large."""

import base64
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256

import orjson

from sluicegate.resources.compiled import HEAD
from sluicegate_operator import names
from sluicegate_operator.kinds import Object
from sluicegate_operator.plan.validation import Key, key_of

FORMAT_VERSION = "1"
CAPACITY = 1_000_000
RESERVE = 40_000  # more, for small changes to a full configuration; a ConfigMap holds 1 MiB
LARGEST_DOCUMENT = 16 * 2**20  # before compression, which every gateway must undo
_COMPRESS_ABOVE = 256 * 2**10
_PLAIN, _COMPRESSED = "manifests.json", "manifests.json.gz"


@dataclass(frozen=True, slots=True)
class Payload:
    data: dict[str, str]
    binary_data: dict[str, str]
    digest: str


def pack(texts: Iterable[bytes], *, reserve: bool = False) -> Payload | None:
    """The manifests as a ConfigMap holds them, or None if they do not fit."""
    document = b"%b%b\n]}\n" % (HEAD.encode(), b",\n".join(texts))
    if len(document) <= _COMPRESS_ABOVE:
        return Payload({_PLAIN: document.decode()}, {}, sha256(document).hexdigest())
    if len(document) > LARGEST_DOCUMENT or not (packed := _compress(document, CAPACITY + RESERVE * reserve)):
        return None
    return Payload({}, {_COMPRESSED: base64.b64encode(packed).decode()}, sha256(document).hexdigest())


def _compress(document: bytes, capacity: int) -> bytes | None:
    """Gives up as soon as the result is too large."""
    compressor, packed = zlib.compressobj(6, wbits=31), b""
    for start in range(0, len(document), _COMPRESS_ABOVE):
        packed += compressor.compress(document[start : start + _COMPRESS_ABOVE])
        if len(packed) > capacity:
            return None
    packed += compressor.flush()
    return packed if len(packed) <= capacity else None


def unpack(config_map: Object) -> dict[Key, bytes]:
    """The text of each manifest in a ConfigMap. One that has been edited, or is of another format, yields none."""
    annotations = config_map["metadata"].get("annotations") or {}
    try:
        if packed := config_map.get("binaryData", {}).get(_COMPRESSED):
            document = zlib.decompressobj(wbits=31).decompress(base64.b64decode(packed), LARGEST_DOCUMENT)
        else:
            document = config_map.get("data", {}).get(_PLAIN, "").encode()
        intact = annotations.get(names.DIGEST_ANNOTATION) == sha256(document).hexdigest()
        if intact and annotations.get(names.FORMAT_ANNOTATION) == FORMAT_VERSION:
            items = orjson.loads(document)["items"]
            return {item.get("key") or item.get("policy") or key_of(item): orjson.dumps(item) for item in items}
    except (ValueError, KeyError, TypeError, zlib.error):
        pass
    return {}


def config_map(endpoint: str, revision: str, payload: Payload, owners: Sequence[Object]) -> Object:
    metadata = {
        "name": names.config_map_name(endpoint),
        "labels": {names.MANAGER_LABEL: names.MANAGER},
        "annotations": {
            names.FORMAT_ANNOTATION: FORMAT_VERSION,
            names.REVISION_ANNOTATION: revision,
            names.DIGEST_ANNOTATION: payload.digest,
        },
        "ownerReferences": list(owners),
    }
    content = {"data": payload.data, "binaryData": payload.binary_data}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **content}


def has_content(found: Object, wanted: Object) -> bool:
    return all(found.get(part, {}) == wanted[part] for part in ("data", "binaryData"))


def repaired(found: Object, wanted: Object) -> Object | None:
    """What should replace `found`, keeping others' labels and annotations, or None if it is as wanted."""
    ours, theirs = wanted["metadata"], found["metadata"]
    merged = {part: theirs.get(part, {}) | ours[part] for part in ("labels", "annotations")}
    metadata = theirs | ours | merged
    if metadata == theirs and has_content(found, wanted) and not found.get("immutable"):
        return None
    return wanted | {"metadata": metadata}
