"""A real ActiveMQ Classic, as Debian packages it, serving STOMP on a free loopback port."""

from pathlib import Path

from support.processes import LOOPBACK, Process, is_listening
from support.programs import require
from support.stomp import StompBroker

_HOME = Path("/usr/share/activemq")
PASSWORDS = {"guest": "guest"} | dict.fromkeys(["shop", "packer", "auditor"], "example")  # the last for the example
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
_CONFIGURATION = """\
<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="
    http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
    http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" useJmx="false" advisorySupport="false"
    persistent="{persistent}" dataDirectory="{folder}">
    {journal}
    <plugins>
      <simpleAuthenticationPlugin anonymousAccessAllowed="true">
        <users>{users}</users>
      </simpleAuthenticationPlugin>
    </plugins>
    <transportConnectors><transportConnector uri="stomp://{address}"/></transportConnectors>
  </broker>
</beans>
"""
_JOURNAL = """\
<persistenceAdapter>
  <kahaDB directory="{folder}/kahadb" journalDiskSyncStrategy="never" journalMaxFileLength="8mb"/>
</persistenceAdapter>"""


class ActiveMQ(StompBroker):
    """It admits guest with the password guest, and clients that give no login. It is slow to start: share one."""

    flavor = "ActiveMQ"

    def __init__(self, folder):
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder

    def start(self, *, quick=True, persistent=False):
        """`quick` trades the speed of a long run for that of starting. A `persistent` one keeps its queues."""
        require("activemq")
        configuration = self.folder / "activemq.xml"
        journal = _JOURNAL.format(folder=self.folder) if persistent else ""
        storage = {"persistent": str(persistent).lower(), "journal": journal, "folder": self.folder}
        user = '<authenticationUser username="{}" password="{}" groups="users"/>'
        users = "".join(user.format(*login) for login in PASSWORDS.items())
        configuration.write_text(_CONFIGURATION.format(address=f"{LOOPBACK}:{self.stomp_port}", users=users, **storage))
        places = {"home": _HOME, "base": self.folder, "conf": self.folder, "data": self.folder}
        command = [require("java"), "-Xmx512m", *(QUICK_START if quick else [])]
        command += [f"-Dactivemq.{name}={path}" for name, path in places.items()]
        command += ["-jar", _HOME / "bin" / "activemq.jar", "start", f"xbean:file:{configuration}"]
        self.process = Process(command, self.folder / "activemq.log", cwd=self.folder)
        self.process.wait_until(lambda: is_listening(self.stomp_port), "ActiveMQ listening", seconds=120)
        return self
