"""Secrets, and the certificates, token keys and tokens that are read from them."""
