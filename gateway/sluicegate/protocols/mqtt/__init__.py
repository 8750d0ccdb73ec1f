"""MQTT 3.1, 3.1.1 and 5.

A `Session` joins a client to the broker through a `Link`. Each direction has a `Relay`, which scans whole reads and
forwards untouched whatever needs no thought. It hands every other packet to the `Handshake` at first, and then to
`Inbound` (client to broker) or `Outbound` (broker to client). Packet identifiers are kept end to end, so the gateway
never owns a message.
"""
