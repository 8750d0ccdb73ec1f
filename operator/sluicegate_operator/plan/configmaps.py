"""The compiled configuration as it is stored: a JSON `List` of manifests in a ConfigMap, compressed when large."""

import base64
import gzip
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256

import orjson

from sluicegate_operator import names
from sluicegate_operator.kinds import Object
from sluicegate_operator.plan.validation import Key, key_of

FORMAT_VERSION = "1"
CAPACITY = 1_000_000  # a ConfigMap holds 1 MiB
LARGEST_DOCUMENT = 16 * 2**20  # before compression, which every gateway must undo
_COMPRESS_ABOVE = 256 * 2**10
_PLAIN, _COMPRESSED = "manifests.json", "manifests.json.gz"


@dataclass(frozen=True, slots=True)
class Payload:
    data: dict[str, str]
    binary_data: dict[str, str]
    digest: str


def pack(texts: Iterable[bytes]) -> Payload | None:
    """The manifests as a ConfigMap holds them, or None if they do not fit."""
    document = b'{"apiVersion":"v1","kind":"List","items":[\n%b\n]}\n' % b",\n".join(texts)
    digest = sha256(document).hexdigest()
    if len(document) <= _COMPRESS_ABOVE:
        return Payload({_PLAIN: document.decode()}, {}, digest)
    if len(document) <= LARGEST_DOCUMENT and len(packed := gzip.compress(document, 6, mtime=0)) <= CAPACITY:
        return Payload({}, {_COMPRESSED: base64.b64encode(packed).decode()}, digest)
    return None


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
            return {key_of(item): orjson.dumps(item) for item in orjson.loads(document)["items"]}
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
