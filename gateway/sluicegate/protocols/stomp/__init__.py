"""STOMP 1.0 to 1.2, without sockets.

The broker is always spoken to in STOMP 1.2, and gets only frames that it cannot read otherwise than the gateway did.
`session` ties the parts together: `handshake` logs in, `sending` and `subscriber` judge what the client asks,
`deliveries` judges what the broker sends, and `acknowledgements` settles it. `flavors` holds what differs by broker.
"""
