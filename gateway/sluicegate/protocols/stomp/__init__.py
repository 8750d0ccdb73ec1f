"""STOMP 1.0 to 1.2.

The broker is always spoken to in STOMP 1.2, and gets only frames that it cannot read otherwise than the gateway did.
`session` ties the parts together: `handshake` logs in, `inbound` and `subscriber` take what the client asks, `outbound`
takes what the broker sends, and `acknowledgements` settles it.
"""
