"""Whether a pipe's lines come from another machine, which these counters say nothing about."""

import os
from contextlib import suppress
from pathlib import Path
from stat import S_ISFIFO

from lagscope.model.inputs import STANDARD_INPUT
from lagscope.sources.host.files import identity_of, status_of
from lagscope.sources.host.processes import all_processes, process_table

_FROM_ELSEWHERE = frozenset(
    {
        *("ssh", "autossh", "mosh-client", "dbclient", "tsh", "pdsh", "clush", "nc", "ncat"),
        *("kubectl", "oc", "stern", "kubetail", "docker", "docker-compose", "podman", "nerdctl"),
        *("aws", "gcloud", "az", "heroku", "fly", "flyctl", "logcli", "curl", "socat"),
    }
)
_LONGEST_PIPELINE = 10


def carrier_of(path: str) -> str | None:
    """The program that brings the lines, such as `ssh`, even with a `grep` or the like after it."""
    name = "/dev/stdin" if path == STANDARD_INPUT else path
    if not (status := status_of(name)) or not S_ISFIFO(status.st_mode):
        return None
    processes = all_processes(process_table(Path("/")))
    outputs = {pid: identity_of(f"/proc/{pid}/fd/1") for pid in processes}
    pipes = {identity_of(name)}
    for _ in range(_LONGEST_PIPELINE):
        writers = [pid for pid, output in outputs.items() if output and output in pipes]
        pipes |= {identity_of(f"/proc/{pid}/fd/0") for pid in writers}
    # Without /proc, or behind sudo, it is enough to be part of the same job.
    writers += [pid for pid, output in outputs.items() if not output and _is_in_our_job(pid)]
    return next((n for pid in writers if (n := processes[pid].name) in _FROM_ELSEWHERE), None)


def _is_in_our_job(pid: int) -> bool:
    with suppress(OSError):
        return os.getpgid(pid) == os.getpgrp()
    return False
