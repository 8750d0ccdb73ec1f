"""HTTP, which reaches the broker through a broker client of another protocol.

`server` routes the requests of each `connection`, and a `Caller` is the identity behind a request. `publishing`,
`subscribing`, `browsing` and `controlling` answer the routes of `openapi.yaml`.
"""
