"""Where the records of durable sessions and shared subscriptions are kept.

A `Backend` (SQLite or Redis) holds labelled rows and knows nothing of sessions. `Database` runs one on a thread.
`StateStore` is what sessions see, `rows` is what it writes, and `Replica` keeps this gateway's place among the others.
"""
