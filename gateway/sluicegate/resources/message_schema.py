"""MessageSchema, and the fields with which a policy or a topic says how its content is read."""

from typing import Annotated, Literal

from pydantic import Field, StrictStr

from sluicegate.resources.values import Model, Name, Text

ContentEncoding = Literal["gzip", "deflate", "zstd", "identity"]


class MessageSchemaSpec(Model):
    """A definition of content that policies, topics, filters and other schemas share."""

    format: Literal["Protobuf", "JSONSchema", "XMLSchema"]
    """The language of the definition."""
    id: Text | None = None
    """What an `import`, `$ref` or `schemaLocation` calls it. Defaults to its name."""
    definition: Annotated[StrictStr, Field(min_length=1, max_length=256 * 1024)]
    """The text of a `.proto` file, a JSON Schema or an XSD."""
    schemas: tuple[Name, ...] = Field((), max_length=64)
    """The MessageSchemas that it refers to, all of its own format."""


class SchemaReference(Model):
    """The Protobuf message type by which content is read, whatever its label."""

    name: Name
    """A MessageSchema of the format Protobuf. If it does not exist, filters that need it fail."""
    message: Text | None = None
    """The full name of the type, such as `radar.Track`. It may be left out if the definition has only one."""
