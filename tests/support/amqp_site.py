"""A gateway with an AMQP listener, in front of the RabbitMQ that the tests share."""

from support.amqp import AmqpServer
from support.manifests import messaging_policy
from support.stomp_site import queue_policy
from support.ways_in import listener

EVERYTHING = (
    queue_policy("queues", "*", ["Send", "Receive", "Configure"]),
    messaging_policy("topics", "#", ["Publish", "Subscribe", "Configure"], exchange="*"),
)


class AmqpSite(AmqpServer):
    def __init__(self, site):
        super().__init__()
        self._site, self.gateway, self.direct = site, site.gateway, site.broker.amqp

    def serve(self, *resources, listeners=(), broker=None, tls=None, **settings):
        own = listener("amqp", "AMQP", port=self.port) | ({"tls": tls} if tls else {})
        links = self._site.broker.settings | self._site.broker.amqp_settings | (broker or {})
        settings = {"authentication": {"passwords": "Broker"}} | settings
        self._site.serve(*resources, listeners=[own, *listeners], broker=links, **settings)
        return self
