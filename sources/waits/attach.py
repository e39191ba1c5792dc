"""Asks a HotSpot JVM for a thread dump, as jstack does. Only `--stacks` leads here."""

import os
import signal
import socket
import struct
import time
from contextlib import ExitStack
from pathlib import Path

from lagscope.sources.host.files import read_bytes, read_text
from lagscope.sources.host.processes import Process, ProcessTable

_REQUEST = b"1\0threaddump\0\0\0\0"
_PATIENCE_S = 5
_MOST_BYTES = 8 << 20


def why_not_attachable(process: Process, root: Path) -> str:
    """Empty if it is safe to try."""
    directory = root / f"proc/{process.pid}"
    if not (libraries := read_bytes(directory / "maps")):
        return "run as the JVM's user, or as root"
    if b"/libjvm.so" not in libraries or b"/libj9vm" in libraries:
        return "it is not a HotSpot JVM"
    options = read_bytes(directory / "cmdline") + read_bytes(directory / "environ")
    if b"-XX:+DisableAttachMechanism" in options:
        return "start the JVM without -XX:+DisableAttachMechanism"
    is_listening = os.access(directory / f"root/tmp/{_socket_name(directory)}", os.F_OK)
    if not is_listening and not _catches_quit(directory):
        return "it does not catch SIGQUIT, which would kill it; start the JVM without -Xrs"
    return ""


def thread_dump(process: Process, table: ProcessTable, root: Path) -> str:
    """Raises OSError with the reason."""
    directory = root / f"proc/{process.pid}"
    with ExitStack() as stack:
        if not (now := table.process(process.pid)) or now.started != process.started:
            raise ProcessLookupError("it has ended")
        if reason := why_not_attachable(process, root):
            raise PermissionError(reason)
        stack.callback(os.close, tmp := os.open(directory / "root/tmp", os.O_PATH | os.O_NOFOLLOW))
        link = stack.enter_context(socket.socket(socket.AF_UNIX))
        link.settimeout(_PATIENCE_S)
        name = _socket_name(directory)
        if link.connect_ex(f"/proc/self/fd/{tmp}/{name}"):
            _start_listener(directory, tmp, link)
        credentials = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        if struct.unpack("=3i", credentials)[0] != process.pid:
            raise PermissionError(f"another process listens on its /tmp/{name}")
        link.sendall(_REQUEST)
        with link.makefile("rb") as answer:
            status, _, text = answer.read(_MOST_BYTES).decode(errors="replace").partition("\n")
    if status != "0":
        raise PermissionError("the JVM refused; run as the JVM's own user")
    return text


def _start_listener(directory: Path, tmp: int, link: socket.socket) -> None:
    """On SIGQUIT the JVM opens its socket if it finds this file, and else prints its threads."""
    if not _catches_quit(directory):
        raise PermissionError("it does not catch SIGQUIT, which would kill it")
    name = _socket_name(directory)
    request = name.replace("java", "attach")
    with ExitStack() as stack:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        stack.callback(os.close, file := os.open(request, flags, 0o600, dir_fd=tmp))
        stack.callback(os.unlink, request, dir_fd=tmp)
        os.fchown(file, directory.stat().st_uid, -1)
        os.kill(int(directory.name), signal.SIGQUIT)
        deadline = time.monotonic() + _PATIENCE_S
        while link.connect_ex(f"/proc/self/fd/{tmp}/{name}"):
            if time.monotonic() > deadline:
                raise TimeoutError("the JVM did not open its attach socket")
            time.sleep(0.01)


def _catches_quit(directory: Path) -> bool:
    return bool(int(_status(directory, "SigCgt") or "0", 16) & 1 << (signal.SIGQUIT - 1))


def _socket_name(directory: Path) -> str:
    """In a container, the JVM knows itself by another pid."""
    return f".java_pid{_status(directory, 'NSpid') or directory.name}"


def _status(directory: Path, field: str) -> str:
    line = read_text(directory / "status").partition(f"\n{field}:")[2].partition("\n")[0]
    return line.split()[-1] if line.strip() else ""
