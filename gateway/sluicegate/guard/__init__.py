"""A compiled revision, and the question that every protocol asks of it: may this client do this, with this message?

- A *closure* is an endpoint with all that it refers to; a *revision* is a closure, compiled.
- The *gate* holds the revision in force and all that outlives one: the ledger and the rate buckets.
- A *guard* answers for one client under one revision. A *route* is its answer for one destination.
"""
