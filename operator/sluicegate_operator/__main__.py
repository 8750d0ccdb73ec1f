"""`python -m sluicegate_operator SETTINGS`"""

import argparse
import asyncio
import logging
import os
import signal
import socket
import sys
from pathlib import Path

import aiohttp
import kopf
import yaml

from sluicegate_operator.replica import Replica
from sluicegate_operator.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sluicegate_operator", description="The Sluicegate operator.")
    parser.add_argument("settings", type=Path, help="the settings file, as the chart writes it")
    path = parser.parse_args().settings
    try:
        settings = Settings.model_validate(yaml.safe_load(path.read_bytes()))
    except (OSError, ValueError, yaml.YAMLError) as error:
        parser.exit(2, f"{path}: {error}\n")
    kopf.configure(log_format=kopf.LogFormat.JSON, debug=settings.log_level == "DEBUG")
    logging.getLogger().setLevel(settings.log_level)
    if settings.log_level != "DEBUG":
        logging.getLogger("kopf").setLevel(max(logging.WARNING, logging.getLogger().level))  # or two lines an event
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # until kopf takes over; process 1 has no default
    asyncio.run(_run(settings))


async def _run(settings: Settings) -> None:
    # No limit on connections, or silent gateways could keep the Lease waiting for one.
    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar()) as session:
        await Replica(settings, os.environ.get("POD_NAME") or f"{socket.gethostname()}-{os.getpid()}", session).run()


if __name__ == "__main__":
    main()
