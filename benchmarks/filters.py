"""Whether filters take time in proportion to their content: `PYTHONPATH=tests python -m benchmarks.filters`."""

import argparse
import json
import time

from benchmarks.stand import Report
from sluicegate.plugin import Verdict, try_filter

_MOST_GROWTH = 2.5  # of the time for each byte; quadratic work would show as 10

JSON_SCHEMA = {
    "properties": {"people": {"uniqueItems": True, "items": {"properties": {"name": {"pattern": r"^\w+$"}}}}}
}
XML_SCHEMA = r"""<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:element name="people"><xs:complexType>
<xs:sequence><xs:element name="person" maxOccurs="unbounded"><xs:complexType><xs:sequence>
<xs:element name="name"><xs:simpleType><xs:restriction base="xs:string"><xs:pattern value="\p{L}[0-9]{1,9}"/>
</xs:restriction></xs:simpleType></xs:element><xs:element name="born" type="xs:date"/></xs:sequence>
<xs:attribute name="id" type="xs:ID"/></xs:complexType></xs:element></xs:sequence>
</xs:complexType></xs:element></xs:schema>"""
STYLESHEET = """<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
<xsl:template match="name"/><xsl:template match="@*|node()"><xsl:copy><xsl:apply-templates select="{}"/></xsl:copy>
</xsl:template></xsl:stylesheet>"""


def people_in_json(size):
    return json.dumps({"people": [{"name": f"n{n}", "card": 2**70 + n, "city": "Köln"} for n in range(size // 75)]})


def people_in_xml(size):
    person = '\n<!-- next --><person id="p{0}"><name>n{0}</name><born>2020-01-01</born></person>'
    return f"<people>{''.join(map(person.format, range(size // 90)))}</people>"


CASES = [
    ("Contains", "Contains", "Köln", people_in_json),
    ("Regex", "Regex", r'K.ln"\}\]', people_in_json),
    ("Selector", "Selector", "content.people[0].card > 0", people_in_json),
    ("JSONSchema", "JSONSchema", json.dumps(JSON_SCHEMA), people_in_json),
    ("Redact", "Redact", "$..name", people_in_json),
    ("XPath", "XPath", "not(//person[name = 'x'])", people_in_xml),
    ("XMLSchema", "XMLSchema", XML_SCHEMA, people_in_xml),
    ("XSLT, @*|node()", "XSLT", STYLESHEET.format("@*|node()"), people_in_xml),
    ("XSLT, @*|*|text()", "XSLT", STYLESHEET.format("@*|*|text()"), people_in_xml),
]


def milliseconds(check, content):
    """The processor's time for the best of three runs, parsing included."""
    times = []
    for _ in range(3):
        started = time.process_time()
        result = check(content)
        times.append(time.process_time() - started)
        if result is not Verdict.PASS and not isinstance(result, bytes):
            raise SystemExit(f"the filter gave {result}")
    return min(times) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4 * 2**20 // 10, help="bytes; it is also run at ten times this")
    size, report = parser.parse_args().size, Report()
    for name, kind, query, document in CASES:
        check, costs = try_filter(kind, query), []
        for content in (document(size).encode(), document(10 * size).encode()):
            taken = milliseconds(check, content)
            report.add(f"{name}: ms for {len(content) // 1024:,} KiB", taken)
            costs.append(taken / len(content))
        report.add(f"{name}: growth of the time for each byte", costs[1] / costs[0], most=_MOST_GROWTH)
    raise SystemExit(report.missed)


if __name__ == "__main__":
    main()
