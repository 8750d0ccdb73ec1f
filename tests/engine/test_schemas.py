"""MessageSchemas beside the policies and filters that use them, as the tools see them."""

import pytest

from support.manifests import access_filter, configuration, messaging_policy, resource, to_yaml
from support.tools import sluicegate

PROTO = 'syntax = "proto3"; package radar; message Track { string pilot = 1; double lat = 2; }'
XSD = '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">{}</xs:schema>'.format
READS_TRACK = messaging_policy("p", "*", schema={"name": "track"}, filters=["f"])
REDACT = access_filter("f", "Redact", "$.pilot")
FILTERED = messaging_policy("p", "*", filters=["f"])


def schema(name, language, definition, **spec):
    return resource("MessageSchema", name, format=language, definition=definition, **spec)


TRACK = schema("track", "Protobuf", PROTO)


@pytest.fixture
def write(tmp_path):
    def written(*resources, name="all.yaml"):
        (tmp_path / name).write_text(to_yaml(configuration(*resources)))
        return tmp_path / name

    return written


def explain(path, content, *flags):
    asking = "--action=Subscribe", "--topic=t", "--client-id=c", "--output=json"
    return sluicegate("explain", path, *asking, f"--content={content}", *flags)


@pytest.mark.parametrize(
    ("resources", "flags"),
    [
        ([READS_TRACK, TRACK], ()),
        ([READS_TRACK, TRACK], ("--property=content-encoding=zstd",)),
        ([messaging_policy("p", "*", contentEncoding="deflate", filters=["f"])], ("--content-type=application/cbor",)),
    ],
)
def test_explain_encodes_json_and_shows_the_result_as_json(write, resources, flags):
    shown = explain(write(*resources, REDACT), '{"pilot": "Ana", "lat": 48.5}', *flags).json["content"]
    assert shown in ('{"lat":48.5}', '{"pilot":"","lat":48.5}')


def test_content_that_does_not_fit_the_schema_is_a_mistake_of_the_request(write):
    result = explain(write(READS_TRACK, TRACK, REDACT), '{"pilote": "Ana"}')
    assert result.status == 2 and "pilote" in result.out + result.err


def test_json_schemas_refer_to_each_other_by_id(write):
    address = schema(
        "address",
        "JSONSchema",
        '{"properties": {"zip": {"$ref": "zip.json#/$defs/z"}}}',
        id="geo/address.json",
        schemas=["zip"],
    )
    code = schema("zip", "JSONSchema", '{"$defs": {"z": {"pattern": "^\\\\d+$"}}}', id="geo/zip.json")
    path = write(
        FILTERED, access_filter("f", "JSONSchema", '{"$ref": "geo/address.json"}', schemas=["address"]), address, code
    )
    assert [explain(path, f'{{"zip": "{text}"}}').status for text in ("89073", "x")] == [0, 1]


def test_xml_schemas_include_each_other_by_id(write):
    code = XSD(
        '<xs:simpleType name="Z"><xs:restriction base="xs:string">'
        '<xs:pattern value="\\d+"/></xs:restriction></xs:simpleType>'
    )
    address = XSD('<xs:include schemaLocation="zip.xsd"/><xs:element name="zip" type="Z"/>')
    path = write(
        FILTERED,
        access_filter("f", "XMLSchema", XSD('<xs:include schemaLocation="geo/address.xsd"/>'), schemas=["address"]),
        schema("address", "XMLSchema", address, id="geo/address.xsd", schemas=["zip"]),
        schema("zip", "XMLSchema", code, id="geo/zip.xsd"),
    )
    assert [explain(path, f"<zip>{text}</zip>").status for text in ("89073", "x")] == [0, 1]


@pytest.mark.parametrize(
    ("resources", "problem"),
    [
        ([READS_TRACK, REDACT, schema("track", "JSONSchema", "{}")], "has the format JSONSchema"),
        ([messaging_policy("p", "*", schema={"name": "track", "message": "Track"}), TRACK], "mean radar.Track"),
        (
            [
                FILTERED,
                access_filter("f", "JSONSchema", '{"$ref": "b"}', schemas=["a"]),
                schema("a", "JSONSchema", "{}"),
            ],
            "list a MessageSchema",
        ),
        ([FILTERED, access_filter("f", "Redact", "$.a", schemas=["a"])], "Redact refers to none"),
        ([FILTERED, access_filter("f", "Redact", "$.a", secretName="a")], "Redact takes no Secret"),
        ([schema("a", "JSONSchema", '{\n"type": }', schemas=["b"])], "line 2"),
        ([schema("a", "XMLSchema", XSD('\n<xs:element name="a" type="nope"/>'))], "line 2"),
        ([schema("a", "Protobuf", 'syntax = "proto3";\nmessage {', schemas=["b"])], "line 2"),
    ],
)
def test_what_does_not_fit_is_invalid(write, resources, problem):
    result = sluicegate("check", write(*resources))
    assert result.status == 2 and problem in " ".join((result.out + result.err).split())


def test_a_missing_schema_is_reported_and_lets_nothing_through(write):
    path = write(READS_TRACK, REDACT)
    assert sluicegate("check", path).status == 1
    assert explain(path, "{}").json["reason"] == "filter f failed: MessageSchema track does not exist"


def test_diff_sees_a_changed_definition(write):
    renamed = schema("track", "Protobuf", PROTO.replace("pilot", "captain"))
    result = sluicegate("diff", write(READS_TRACK, REDACT, TRACK), write(READS_TRACK, REDACT, renamed, name="new.yaml"))
    assert "schema track (" in " ".join(result.out.split())
