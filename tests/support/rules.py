"""The ways in which an MQTT client writes subscriber rules and topic queries."""

import re


def _escaped(text):
    return re.sub("[/+#%]", lambda found: f"%{ord(found[0]):02X}", text)


def as_prefix(topic_filter, *rules):
    return "".join(f"$filter/{_escaped(rule)}/" for rule in rules) + topic_filter


def as_properties(*rules):
    return {"user_properties": [("filter", rule) for rule in rules]}


def topic_query(expression):
    return f"$xpath/{_escaped(expression)}"
