"""An MQTT 3.1.1 broker for machines without Mosquitto. Its arguments: HOST:PORT, and a file of user:password lines."""

import asyncio
import hmac
import sys
from dataclasses import dataclass
from pathlib import Path

from amqtt.broker import Broker
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session


class Passwords(BaseAuthPlugin):  # type: ignore[misc]
    """The demo's passwords last for one run, so amqtt's own check, which hashes slowly on purpose, buys nothing."""

    @dataclass
    class Config:
        path: str

    async def authenticate(self, *, session: Session) -> bool:
        offered = f"{session.username}:{session.password}".encode()
        return any(hmac.compare_digest(offered, line) for line in Path(self.config.path).read_bytes().splitlines())


async def serve(address: str, password_file: str) -> None:
    listeners = {"default": {"type": "tcp", "bind": address}}
    plugins = {"sluicegate.demo.embedded_broker.Passwords": {"path": password_file}}
    await Broker({"listeners": listeners, "plugins": plugins}).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
