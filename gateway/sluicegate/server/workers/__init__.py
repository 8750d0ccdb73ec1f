"""One gateway in several processes: a supervisor that owns the ports, and workers that serve the clients."""
