"""The HTTP listener.

`front` routes the requests of each `connection`. A `Caller` is the identity behind a request, and `logins` proves it at
the broker. `publishing`, `subscribing`, `browsing` and `controlling` answer the routes of `openapi.yaml`.
"""
