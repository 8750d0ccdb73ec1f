"""Sockets: listeners, the PROXY protocol, TLS, WebSocket, and connections to the broker."""
