"""The gateway's counters, read from its admin port."""

import re
from collections import Counter

from support.processes import eventually

_MESSAGES = re.compile(r"^sluicegate_messages_total\{(.*)\} (\S+)$", re.MULTILINE)
_GRANTS = re.compile(r'^sluicegate_policy_grants_total\{policy="(.*)"\} (\S+)$', re.MULTILINE)


class Counters:
    """What has been counted since this was made. The full parser is too slow to run twice for every request."""

    def __init__(self, gateway):
        self._gateway = gateway
        self._start = self._read()

    def _read(self):
        page, counts = self._gateway.get("/metrics")[1], Counter()
        for labels, value in _MESSAGES.findall(page):
            found = dict(re.findall(r'(\w+)="(\w+)"', labels))
            counts[found["stage"], found["outcome"]] += int(float(value))
        for policy, value in _GRANTS.findall(page):
            counts["grants", policy] += int(float(value))
        return counts

    def _risen(self, kind):
        return {name: count for (each, name), count in (self._read() - self._start).items() if each == kind}

    def outcomes(self, stage):
        """The number of messages with each outcome, at `publish` or `deliver`."""
        return self._risen(stage)

    def grants(self):
        """The number of requests and messages that each policy granted."""
        return self._risen("grants")

    def only_outcome(self, stage):
        """Waits for the outcome of one message, which must be counted once."""
        counted = eventually(lambda: self.outcomes(stage), f"a message being counted at {stage}")
        assert sum(counted.values()) == 1, counted
        return next(iter(counted))

    def wait_for_discards(self, count):
        eventually(lambda: self.outcomes("deliver").get("discarded", 0) >= count, f"{count} discards")
