"""Which built-in types a schema gives to each name. Namespaces are ignored, so a name may seem to have too many."""

from collections import defaultdict

from lxml import etree

XSD = "{http://www.w3.org/2001/XMLSchema}"

_DATES = {"date", "dateTime", "duration", "gDay", "gMonth", "gMonthDay", "gYear", "gYearMonth", "time"}
_KEEP_SPACE = {"anySimpleType", "anyType", "normalizedString", "string"}
_DERIVING = [XSD + name for name in "simpleType complexType simpleContent restriction extension list union".split()]  # noqa: SIM905


class Declarations:
    """Its sets hold local names, those of attributes after an `@`."""

    def __init__(self, *schemas: etree._Element) -> None:
        types = (each for schema in schemas for each in schema.iterchildren(XSD + "simpleType", XSD + "complexType"))
        self._named = {each.get("name"): each for each in types}
        built_in: dict[str, set[str]] = defaultdict(set)
        for each in (each for schema in schemas for each in schema.iter(XSD + "element", XSD + "attribute")):
            if name := each.get("name"):
                built_in["@" * (each.tag == XSD + "attribute") + name] |= self._bases(each, set()) or {"anyType"}
        self.names = set(built_in)
        self.dates = {name for name, bases in built_in.items() if bases & _DATES and not bases & _KEEP_SPACE}
        self.ids = {name for name, bases in built_in.items() if "ID" in bases}

    def _bases(self, part: etree._Element, seen: set[str]) -> set[str]:
        bases = {base for inner in part.iterchildren(*_DERIVING) for base in self._bases(inner, seen)}
        for reference in " ".join(part.get(key, "") for key in ("type", "base", "itemType", "memberTypes")).split():
            prefix, _, name = reference.rpartition(":")
            if f"{{{part.nsmap.get(prefix or None)}}}" == XSD:
                bases.add(name)
            elif name in self._named and name not in seen:
                seen.add(name)
                bases |= self._bases(self._named[name], seen)
        return bases

    def trim_dates(self, root: etree._Element) -> bool:
        """Take off the white space around dates, which XSD allows and libxml2 does not. True if there was any."""
        trimmed = False
        for element in root.iter("{*}*"):
            if (text := element.text) and _local(element.tag) in self.dates and not len(element):
                element.text = text.strip(" \t\r\n")
                trimmed |= element.text != text
            for key, value in element.items():
                if "@" + _local(key) in self.dates and value != (bare := str(value).strip(" \t\r\n")):
                    element.set(key, bare)
                    trimmed = True
        return trimmed

    def repeated_ids(self, root: etree._Element) -> int:
        attributes = (attribute for element in root.iter("{*}*") for attribute in element.items())
        values = [value.strip() for key, value in attributes if "@" + _local(key) in self.ids]
        return len(values) - len(set(values))


def _local(name: object) -> str:
    return str(name).rpartition("}")[2]
