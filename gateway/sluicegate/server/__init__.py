"""All of the I/O: listeners, broker links, reloading, state, the admin port and logs."""
