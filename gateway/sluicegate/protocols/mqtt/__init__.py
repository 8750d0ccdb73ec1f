"""MQTT 3.1, 3.1.1 and 5.

Each direction of a session has a `Relay`, which scans whole reads and forwards untouched whatever is on the fast path.
It hands every other packet to the `Handshake` at first, and then to `Inbound` (client to broker) or `Outbound` (broker
to client). Packet identifiers are kept end to end, so the gateway never owns a message.
"""
