"""What the gateway says of itself on the admin port."""

import time
from dataclasses import dataclass, field


@dataclass(slots=True)
class Status:
    revision: str  # in force on every connection
    ready: bool = False
    reload_error: str | None = None
    listener_error: str | None = None
    reloads: int = 0
    failed_reloads: int = 0
    loaded_at: float = field(default_factory=time.time)

    @property
    def error(self) -> str | None:
        return self.reload_error or self.listener_error
