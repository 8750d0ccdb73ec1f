"""A gateway in front of a STOMP broker, which many tests share by reloading it."""

from support.manifests import messaging_policy
from support.stomp import unique


def queue_policy(name, queue, actions=("Send", "Receive", "Browse"), **spec):
    return messaging_policy(name, queue=queue, actions=actions, **spec)


class StompSite:
    def __init__(self, gateway, broker):
        self.gateway, self.broker = gateway, broker
        listener = {"name": "stomp", "protocol": "STOMP", "port": gateway.port}
        self.settings = {"listeners": [listener], "broker": broker.settings}

    def serve(self, *resources, **settings):
        """Puts the resources in force, behind one STOMP listener unless `listeners` says otherwise."""
        # The blocked client makes the revision a new one, whatever the last one was.
        defaults = self.settings | {"blockedClients": [{"clientIDs": [unique()]}]}
        if self.gateway.process and self.gateway.process.running:
            self.gateway.reload(*resources, **defaults | settings)
        else:
            self.gateway.write(self.gateway.text(*resources, **defaults | settings))
            self.gateway.run()
        return self

    def dial(self):
        return self.broker.dial_stomp(self.gateway.port)

    def client(self, version="1.2", **headers):
        return self.broker.stomp(version, port=self.gateway.port, **headers)
