"""Talking to the API server: requests, a cache of the objects that matter, and the election of a leader."""
