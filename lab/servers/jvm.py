"""Finding a JDK, and talking to a running JVM."""

import os
import socket
from pathlib import Path

from lab.folders import HOME
from lab.processes import PATIENCE_S, LabError, program, run

DEFAULT_JDK = 17
COLLECTORS = {
    "g1": "-XX:+UseG1GC",
    "parallel": "-XX:+UseParallelGC",
    "serial": "-XX:+UseSerialGC",
    "z": "-XX:+UseZGC",
    "shenandoah": "-XX:+UseShenandoahGC",
}


def java_home(version: int) -> Path:
    """From $LAB_JDK<version>, else the system's, else conda-forge's."""
    variable = f"LAB_JDK{version}"
    if variable in os.environ:
        return Path(os.environ[variable])
    fetched = HOME / f"jdk{version}"
    for home in [*sorted(Path("/usr/lib/jvm").glob(f"*-{version}-*")), fetched]:
        if (home / "bin/java").exists():
            return home
    try:
        micromamba = program("micromamba", "micromamba")
    except LabError:
        raise LabError(f"no JDK {version} found: install one, and name it in ${variable}") from None
    run([micromamba, "create", "-qy", "-p", fetched, "-c", "conda-forge", f"openjdk={version}"])
    return fetched


def gc_log_flags(version: int, log: Path) -> list[str]:
    if version > 8:
        return [f"-Xlog:gc*,safepoint:file={log}:time,uptime"]
    return [
        f"-Xloggc:{log}",
        "-XX:+PrintGCDateStamps",
        "-XX:+PrintGCApplicationStoppedTime",
        "-XX:+PrintGCApplicationConcurrentTime",
    ]


def jcmd(pid: int, command: str) -> None:
    """Through the attach socket: the jcmd program is a second JVM, and a CPU spike of its own."""
    with socket.socket(socket.AF_UNIX) as attach:
        attach.settimeout(PATIENCE_S)
        attach.connect(f"/tmp/.java_pid{pid}")
        attach.sendall(f"1\0jcmd\0{command}\0\0\0".encode())
        with attach.makefile("rb") as stream:
            status, _, said = stream.read().partition(b"\n")
    if status != b"0":
        raise LabError(f"jcmd {command}: {said.decode(errors='replace')}")
