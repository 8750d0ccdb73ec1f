"""A real RabbitMQ, serving STOMP, MQTT and AMQP on free loopback ports."""

from support.amqp import AmqpServer
from support.mqtt import Server
from support.processes import LOOPBACK, Process, free_port, is_listening
from support.programs import require, search_path
from support.stomp import StompBroker


class RabbitMQ(StompBroker):
    """It admits guest with the password guest, and clients that give no login. It is slow to start: share one."""

    flavor = "RabbitMQ"

    def __init__(self, folder):
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.mqtt, self._port_mapper = folder, Server(), None
        self.amqp = AmqpServer()

    def __exit__(self, *details):
        super().__exit__(*details)
        if self._port_mapper:
            self._port_mapper.kill()

    @property
    def settings(self):
        return super().settings | {"mqtt": {"port": self.mqtt.port}}

    @property
    def amqp_settings(self):
        return {"flavor": self.flavor, "amqp": {"port": self.amqp.port}}

    def close_clients(self):
        super().close_clients()
        self.mqtt.__exit__()
        self.amqp.close_clients()

    def start(self):
        folder, server, mapper_port = self.folder, require("rabbitmq-server"), free_port()
        # Erlang would otherwise start its own port mapper, as a daemon that outlives the tests.
        self._port_mapper = Process([require("epmd"), "-address", LOOPBACK, "-port", mapper_port], folder / "epmd.log")
        self._port_mapper.wait_until(lambda: is_listening(mapper_port), "epmd listening")
        (folder / "enabled_plugins").write_text("[rabbitmq_mqtt, rabbitmq_stomp].\n")
        settings = {
            "listeners.tcp.default": f"{LOOPBACK}:{self.amqp.port}",
            "distribution.listener.interface": LOOPBACK,
            "stomp.listeners.tcp.default": f"{LOOPBACK}:{self.stomp_port}",
            "mqtt.listeners.tcp.default": f"{LOOPBACK}:{self.mqtt.port}",
        }
        (folder / "rabbitmq.conf").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
        environment = {
            "PATH": search_path(),
            "HOME": folder,
            "ERL_EPMD_PORT": mapper_port,
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "enabled_plugins",
            "RABBITMQ_MNESIA_BASE": folder / "data",
            "RABBITMQ_LOG_BASE": folder / "logs",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none",  # no busy waiting
        }
        self.process = Process([server], folder / "rabbitmq.log", env=environment, cwd=folder)
        self.process.wait_until(lambda: "completed with" in self.process.output(), "RabbitMQ starting", seconds=150)
        return self
