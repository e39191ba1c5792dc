"""Whether a thread in uninterruptible sleep waits for a network file system, and for which."""

import re
from pathlib import Path

from lagscope.sources.host.files import Mount, mount_of, read_link, read_mounts, read_text
from lagscope.sources.host.processes import ProcessTable

_NETWORK = re.compile(r"nfs4?|cifs|smb3|ceph|lustre|gpfs|afs|9p|virtiofs")
_REMOTE_CALL = re.compile(r"rpc_|nfs|cifs|smb|ceph|fuse|p9_|request_wait_answer|wait_for_response")


class RemoteMounts:
    """Those of one process. No file on them is touched, since that would hang as well."""

    def __init__(self, root: Path, table: ProcessTable, pid: int) -> None:
        self._mounts = read_mounts(root / f"proc/{pid}/mountinfo")
        self._remote = [mount for mount in self._mounts if _is_remote(mount)]
        files = table.open_files(pid) if self._remote else []
        if files is None:  # FUSE is left out, as most desktops and containers have some
            self.in_use = [mount for mount in self._remote if _NETWORK.fullmatch(mount.type)]
        else:
            directories = {file.target.rpartition("/")[0] for file in files}
            holding = {mount_of(each, self._mounts) for each in directories}
            self.in_use = [mount for mount in self._remote if mount in holding]

    def waited_for(self, thread: str, *, disks_busy: bool) -> str:
        """`/mnt/data (nfs4)`, or nothing. `thread` is its directory in /proc."""
        if not self._remote:
            return ""
        call = read_text(f"{thread}/syscall").split()
        # The first argument of read, write, fsync and their like is a descriptor.
        target = read_link(f"{thread}/fd/{int(call[1], 16)}") if len(call) > 3 else ""
        if target.startswith("/") and (mount := mount_of(target, self._mounts)):
            suspects = [mount] if _is_remote(mount) else []
        elif _REMOTE_CALL.search(read_text(f"{thread}/wchan")):
            suspects = self.in_use or self._remote
        else:
            suspects = [] if disks_busy else self.in_use
        return " or ".join(f"{mount.point} ({mount.type})" for mount in suspects[:3])


def _is_remote(mount: Mount) -> bool:
    return bool(_NETWORK.fullmatch(mount.type)) or mount.type.partition(".")[0] == "fuse"
