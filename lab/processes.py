"""Starting, awaiting and ending the lab's own processes."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

LOOPBACK = "127.0.0.1"
PATIENCE_S = 120

Command = Sequence[str | int | Path]
Process = subprocess.Popen[bytes]
Found = TypeVar("Found")


class LabError(Exception):
    """Shown as its message alone."""


def program(name: str, package: str) -> str:
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
    if found is None:
        raise LabError(f"{name} is not installed: apt-get install {package}")
    return found


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def run(command: Command, *, env: Mapping[str, str] | None = None, stdin: str = "") -> str:
    """The output of a command that has to succeed."""
    done = subprocess.run(
        words(command),
        env={**os.environ, **(env or {})},
        input=stdin,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        said = (done.stdout + done.stderr)[-2000:]
        raise LabError(f"{shlex.join(words(command))} ended with {done.returncode}:\n{said}")
    return done.stdout


@contextmanager
def running(
    command: Command,
    output: Path,
    *,
    errors: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Iterator[Process]:
    """A process that ends with the block, and takes its children along."""
    with output.open("ab") as stdout, (errors or output).open("ab") as stderr:
        process = subprocess.Popen(
            words(command),
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            process_group=0,
        )
    try:
        yield process
    finally:
        stop(process)


def stop(process: Process) -> int:
    """Ask a process from `running` to end, then insist. Returns its exit status."""
    if process.poll() is None:
        try:
            os.killpg(process.pid, signal.SIGCONT)
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE_S / 2)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.wait()


def wait_for(look: Callable[[], Found | None], what: str, timeout_s: float = PATIENCE_S) -> Found:
    """The first true result of `look`."""
    deadline = time.monotonic() + timeout_s
    while not (found := look()):
        if time.monotonic() > deadline:
            raise LabError(f"waited {timeout_s:g} s in vain for {what}")
        time.sleep(0.1)
    return found


def wait_until_ready(process: Process, ready: Callable[[], object], output: Path) -> None:
    """Like `wait_for`, but gives up at once if the process dies, and quotes its last words."""

    def look() -> object:
        ended = process.poll() is not None
        if not (found := ready()) and ended:
            said = output.read_text(errors="replace")[-2000:]
            raise LabError(f"{output}: ended with {process.returncode} while starting:\n{said}")
        return found

    wait_for(look, f"the process that writes {output} to be ready", 2 * PATIENCE_S)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])
