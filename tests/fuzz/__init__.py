"""Fuzzing the parsers that read what clients and administrators write.

Each harness is a module with `check(data)`, which raises for a fault, and `SEEDS`, the inputs to start from. An input
that once showed a fault goes into the module's `FINDINGS`, and the ordinary tests replay it from then on.
"""

import importlib

NAMES = ("mqtt", "stomp", "stomp_relay", "amqp", "proxy", "patterns", "selectors", "rules")


def harness(name):
    return importlib.import_module(f"fuzz.{name}")
