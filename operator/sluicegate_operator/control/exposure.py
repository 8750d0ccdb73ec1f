"""Finds a broker that its sidecar reaches on loopback, but that also answers on the pod's own address."""

import asyncio
from collections.abc import Callable

from sluicegate.resources.endpoint import EndpointSpec
from sluicegate_operator.clock import wait_for_event
from sluicegate_operator.plan.injection import local_broker_ports
from sluicegate_operator.plan.pods import GatewayPod

_QUICKEST, _SLOWEST = 0.25, 10.0
_PATIENCE = 2.0


class ExposureCheck:
    """It dials from the operator's pod, as a client would, so that a NetworkPolicy counts as closing the port."""

    def __init__(self, pod: GatewayPod, on_change: Callable[[], None]) -> None:
        self._pod = pod
        self._on_change = on_change
        self._ports: list[int] = []
        self._changed = asyncio.Event()
        self.open_ports: list[int] = []

    def follow(self, pod: GatewayPod, spec: EndpointSpec) -> None:
        ports = [] if pod.meshed else sorted(local_broker_ports(spec) - {each.port for each in spec.listeners})
        if (pod, ports) != (self._pod, self._ports):
            self._pod, self._ports = pod, ports
            self._changed.set()

    async def run(self) -> None:
        pause = _QUICKEST
        while True:
            self._changed.clear()
            found = [port for port in self._ports if await self._answers(port)]
            if found != self.open_ports:
                self.open_ports = found
                self._on_change()
            await wait_for_event(self._changed, pause)
            # A broker opens its ports a while after its container has started.
            pause = _QUICKEST if self._changed.is_set() else min(pause * 1.5, _SLOWEST)

    async def _answers(self, port: int) -> bool:
        try:
            async with asyncio.timeout(_PATIENCE):
                _, writer = await asyncio.open_connection(self._pod.address, port)
        except OSError:
            return False
        writer.close()
        return True
