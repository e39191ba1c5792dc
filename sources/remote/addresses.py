"""Reads `web1:/path`, `ssh://user@web1:2222/path` and `journal:UNIT`."""

import re
from typing import NamedTuple

from lagscope.model.errors import UsageError

# Neither can begin with a dash, and neither has a character that means something to a shell,
# which matters because ssh puts them into a ProxyCommand.
_LOGIN = r"(?:(?P<user>\w[\w.+@-]*)@)?(?P<host>\w[\w.-]*|\[[\da-fA-F:.]+(?:%\w+)?\])"
_URL = re.compile(rf"ssh://{_LOGIN}(?::(?P<port>\d{{1,5}}))?(?P<path>/.+)", re.DOTALL)
_SHORT = re.compile(rf"{_LOGIN}:(?!//)(?P<path>.+)", re.DOTALL)
_JOURNAL = re.compile(r"(?:(?P<host>[^/]+?):)??journal:(?P<unit>[\w:.@\\*?\[\]-]+)")
_SSH_OPTIONS = (
    *("Compression=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3"),
    # Turn off the user's settings for interactive logins, which would get in the way.
    *("ClearAllForwardings=yes", "RemoteCommand=none", "RequestTTY=no"),
)


class Address(NamedTuple):
    host: str
    path: str  # from the root, from `/~`, or a journal
    user: str | None = None
    port: str | None = None

    @property
    def name(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    def ssh_command(self) -> list[str]:
        user, port = ["-l", self.user] if self.user else [], ["-p", self.port] if self.port else []
        options = [f"-o{each}" for each in _SSH_OPTIONS]
        return ["ssh", *options, *user, *port, "--", self.host.strip("[]"), "exec sh"]


def address_in(argument: str) -> Address | None:
    """None for what is on this machine. Raises UsageError."""
    if argument.startswith("ssh://"):
        if not (found := _URL.fullmatch(argument)):
            raise UsageError(f"{argument}: write a remote log as ssh://[USER@]HOST[:PORT]/PATH")
        return Address(found["host"], far_path(found["path"]), found["user"], found["port"])
    if argument.startswith("journal:") or not (found := _SHORT.fullmatch(argument)):
        return None
    return Address(found["host"], far_path(found["path"]), found["user"])


def far_path(typed: str) -> str:
    if typed.removeprefix("/").startswith("journal:"):
        return typed.removeprefix("/")
    return typed if typed.startswith("/") else f"/~/{typed.removeprefix('~/')}"


def journal_in(path: str) -> tuple[str | None, str] | None:
    """The host, if it is another, and the unit."""
    found = _JOURNAL.fullmatch(path)
    return (found["host"], found["unit"]) if found else None
