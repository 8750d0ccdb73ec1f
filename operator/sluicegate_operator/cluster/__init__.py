"""Talking to the API server: requests, a mirror of the objects that matter, and the election of a leader."""
