"""What the gateway says of itself on the admin port."""

import time
from dataclasses import dataclass, field

from sluicegate.admin.letters.replaying import Replayer
from sluicegate.admin.workers import Answer, Question, Workers
from sluicegate.enforcement.enforcer import Enforcer
from sluicegate.net.connections import Connections
from sluicegate.net.plugins import Plugins
from sluicegate.state.letters import Letters
from sluicegate.state.store import StateStore


@dataclass(slots=True)
class Status:
    enforcer: Enforcer
    connections: Connections
    store: StateStore
    letters: Letters
    replayer: Replayer
    plugins: Plugins
    revision: str  # in force on every connection
    workers: Workers = field(default_factory=Workers)
    ready: bool = False
    reload_error: str | None = None
    listener_error: str | None = None
    reloads: int = 0
    failed_reloads: int = 0
    loaded_at: float = field(default_factory=time.time)

    async def ask_all(self, question: Question[..., Answer], *arguments: object) -> list[Answer]:
        """The answer of this process, and then those of its workers."""
        return [await question(self, *arguments), *await self.workers.ask(question, *arguments)]

    @property
    def is_ready(self) -> bool:
        return self.ready and self.workers.serving > 0

    @property
    def error(self) -> str | None:
        return self.reload_error or self.listener_error
