"""The wire protocols, without sockets: bytes and events come in, and writes go out through the ports in `ports`."""
