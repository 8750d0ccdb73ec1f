"""A real HAProxy that relays TCP on loopback."""

import contextlib

from support.processes import LOOPBACK, Process, free_port, is_listening
from support.programs import require


@contextlib.contextmanager
def haproxy(folder, target, *, bind="", server=""):
    """Yields its port and process. `bind` and `server` are options for those lines, such as `send-proxy-v2`."""
    port = free_port()
    settings = folder / f"haproxy-{port}.cfg"
    lines = ["global", "nbthread 1", "maxconn 4000", "listen relay"]
    lines += [f"timeout {side} 1m" for side in ("connect", "client", "server")]
    lines += [f"bind {LOOPBACK}:{port} {bind}", f"server target {LOOPBACK}:{target} {server}"]
    settings.write_text("\n".join(lines) + "\n")
    with Process([require("haproxy"), "-db", "-f", settings], settings.with_suffix(".log")) as process:
        process.wait_until(lambda: is_listening(port), "HAProxy listening")
        yield port, process
