"""Publishing over HTTP at QoS 1, behind 1,000 policies, to a broker that checks passwords.

Each kept-alive connection has its own client ID and waits for each answer before it sends the next request.
"""

import asyncio
import statistics
import sys
import time

import uvloop

from benchmarks.stand import Report, cpu_seconds, policies, stand
from support.processes import LOOPBACK, free_port
from support.web import basic

ROUNDS = 5
REQUESTS = 4000
CONTENT = b'{"lat":48.1,"lon":11.6}'.ljust(128)
LOGIN = ("ana", "secret")


async def post(port: int, client: int, count: int) -> None:
    head = (
        f"POST /topics/load/{client} HTTP/1.1\r\nHost: gateway\r\nAuthorization: {basic(*LOGIN)}\r\n"
        f"Client-ID: c{client}\r\nContent-Type: application/json\r\nContent-Length: {len(CONTENT)}\r\n\r\n"
    )
    request = head.encode() + CONTENT
    reader, writer = await asyncio.open_connection(LOOPBACK, port)
    for _ in range(count):
        writer.write(request)
        answer = await reader.readuntil(b"\r\n\r\n")
        assert answer.startswith(b"HTTP/1.1 204"), answer
    writer.close()


async def rate(port: int, connections: int) -> float:
    started = time.perf_counter()
    await asyncio.gather(*(post(port, client, REQUESTS // connections) for client in range(connections)))
    return REQUESTS / (time.perf_counter() - started)


def main() -> bool:
    report, port = Report(), free_port()
    with stand() as servers:
        broker = servers.broker().start(users=dict([LOGIN]), log_type="error")
        listeners = [{"name": "http", "protocol": "HTTP", "port": port}]
        gateway = servers.gateway(broker, *policies(1000), listeners=listeners, authentication={"passwords": "Broker"})
        for connections, least in ((1, None), (16, 2000)):
            before = cpu_seconds(gateway.process.pid)
            median = statistics.median(uvloop.run(rate(port, connections)) for _ in range(ROUNDS))
            spent = cpu_seconds(gateway.process.pid) - before
            report.add(f"{connections} at a time: requests a second", median, least=least)
            report.add(f"{connections} at a time: CPU µs a request", spent / (ROUNDS * REQUESTS) * 1e6)
        assert gateway.outcomes("publish") == {"forwarded": 2 * ROUNDS * REQUESTS}
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
