"""Why a host cannot be reached, in one line with the remedy."""

import re
import shlex
from collections.abc import Sequence

from lagscope.model.errors import UnusableInput

_REFUSED = "the login was refused"
# What the command said, what that means, and the remedy.
_MISTAKES = (
    ("Could not resolve hostname", "no such host", "check the name, and your ssh config"),
    (
        "IDENTIFICATION HAS CHANGED",
        "its host key has changed",
        "find out why, then remove the old key with ssh-keygen -R",
    ),
    (
        "Host key verification failed",
        "its host key is not known",
        "log in once with ssh to check it",
    ),
    (
        r"Permission denied \(|Too many authentication failures",
        _REFUSED,
        "check the user, and that your key is in the agent or your ssh config",
    ),
)
_NETWORK = re.compile(
    r"Connection (refused|reset|closed)|timed out|No route to host|Network is unreachable"
    r"|not responding|Broken pipe|closed by remote host"
)


class LinkFailure(UnusableInput):
    def __init__(self, reason: str, remedy: str = "", *, may_pass: bool = False) -> None:
        super().__init__(f"{reason}; {remedy}" if remedy else reason)
        self.reason = reason
        self.may_pass = may_pass  # the host is down or out of reach, which is no mistake
        self.is_refusal = _REFUSED in reason


def failure_of(name: str, command: Sequence[str], said: str) -> LinkFailure:
    for pattern, meaning, remedy in _MISTAKES:
        if re.search(pattern, said):
            return LinkFailure(f"{name}: {meaning}", remedy)
    if found := _NETWORK.search(said):
        reason = f"{name}: cannot be reached ({found[0].lower()})"
        return LinkFailure(reason, "check that it is up, and its address and port", may_pass=True)
    last_line = said.strip().rpartition("\n")[2][:200] or "it ended without a word"
    program = shlex.quote(command[0])
    return LinkFailure(f"{name}: {program} gave no shell: {last_line}")
