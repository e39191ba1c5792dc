"""Whether a pipe's lines come from another machine, which these counters say nothing about."""

import os
from contextlib import suppress
from pathlib import Path
from stat import S_ISFIFO

from lagscope.model.inputs import STANDARD_INPUT
from lagscope.sources.host.files import identity_of, status_of
from lagscope.sources.host.processes import all_processes, process_table
from lagscope.sources.remote.paths import remote_path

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
    if remote_path(name) or not (status := status_of(name)) or not S_ISFIFO(status.st_mode):
        return None
    table = process_table(Path("/"))
    processes = all_processes(table)
    if not (carriers := [each for each in processes.values() if each.name in _FROM_ELSEWHERE]):
        return None
    outputs = {pid: identity_of(f"/proc/{pid}/fd/1") for pid in processes}
    pipes = {identity_of(name)}
    for _ in range(_LONGEST_PIPELINE):
        writers = [pid for pid, output in outputs.items() if output and output in pipes]
        pipes |= {identity_of(f"/proc/{pid}/fd/0") for pid in writers}
    for each in carriers:
        # ssh moves its output to another descriptor.
        held = (
            file for file in table.open_files(each.pid) or () if file.target.startswith("pipe:")
        )
        writes = any(identity_of(f.handle) in pipes - {None} and table.is_written(f) for f in held)
        # Without /proc, or behind sudo, it is enough to be part of the same job.
        if writes or (not outputs[each.pid] and _is_in_our_job(each.pid)):
            return each.name
    return None


def _is_in_our_job(pid: int) -> bool:
    with suppress(OSError):
        return os.getpgid(pid) == os.getpgrp()
    return False
