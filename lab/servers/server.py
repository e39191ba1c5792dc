"""What every running server offers to a scenario."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lab.servers.service import Service


@dataclass(frozen=True)
class Server:
    protocol: Literal["ldap", "http"]
    service: Service
    access_log: Path
    gc_log: Path | None = None
    entries: int = 1000  # people in the directory, or pages on the site

    @property
    def pid(self) -> int:
        return self.service.pid

    @property
    def port(self) -> int:
        return self.service.port

    @property
    def logs(self) -> list[Path]:
        return [log for log in (self.access_log, self.gc_log) if log]
