"""A real RabbitMQ that serves MQTT and STOMP on free loopback ports. It takes seconds to start, so share one."""

from support.mqtt import Server
from support.processes import LOOPBACK, Process, free_port, is_listening
from support.programs import require, search_path


class RabbitMQ(Server):
    """Anyone may connect over MQTT. Over STOMP the login is guest, with the password guest."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.stomp_port = folder, free_port()

    def start(self):
        server, mapper = require("rabbitmq-server"), require("epmd")
        settings = {
            "listeners.tcp": "none",
            "mqtt.listeners.tcp.default": f"{LOOPBACK}:{self.port}",
            "stomp.listeners.tcp.default": f"{LOOPBACK}:{self.stomp_port}",
            "distribution.listener.interface": LOOPBACK,
        }
        (self.folder / "rabbitmq.conf").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
        (self.folder / "enabled_plugins").write_text("[rabbitmq_mqtt, rabbitmq_stomp].")
        mapper_port = free_port()
        env = {
            "PATH": search_path(),
            "HOME": self.folder,
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": mapper_port,
            "RABBITMQ_NODENAME": "sluicegate@localhost",
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_CONFIG_FILE": self.folder / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.folder / "enabled_plugins",
            "RABBITMQ_MNESIA_BASE": self.folder / "data",
            "RABBITMQ_LOG_BASE": self.folder / "logs",
        }
        # Left to itself, Erlang starts its port mapper as a daemon, which would outlive the tests.
        epmd = self._cleanup.enter_context(Process([mapper], self.folder / "epmd.log", env=env))
        epmd.wait_until(lambda: is_listening(mapper_port), "Erlang's port mapper")
        node = self._cleanup.enter_context(Process([server], self.folder / "rabbitmq.log", env=env))
        node.wait_until(lambda: is_listening(self.port) and is_listening(self.stomp_port), "RabbitMQ", seconds=120)
        return self
