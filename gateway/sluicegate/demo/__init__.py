"""The air-traffic example, live: a real broker, a real gateway and ordinary MQTT clients.

The demo sees the gateway as its users do, through ports, files and the log, and claims only what it observed.
"""


class DemoFailure(Exception):
    """Something did not start, or did not behave as the demo was about to claim."""
