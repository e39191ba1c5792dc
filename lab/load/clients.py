"""Running the load generator from a scenario."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from lab.folders import module_command, scratch
from lab.load import generator
from lab.load.generator import TIMINGS, Load
from lab.load.mixes import mixed
from lab.load.timings import Timings
from lab.processes import Command, LabError, Process, running, wait_until_ready
from lab.servers.server import Server

_OUTPUT = "load.out"


@dataclass(frozen=True)
class Clients:
    process: Process
    folder: Path

    def wait(self) -> Timings:
        if self.process.wait():
            raise LabError(f"the load failed:\n{(self.folder / _OUTPUT).read_text()[-2000:]}")
        return Timings.read(self.folder / TIMINGS)

    def finish(self) -> Timings:
        """Send no more, and wait for the answers that are still owed."""
        self.process.terminate()
        return self.wait()


def load_command(server: Server, load: Load, folder: Path) -> Command:
    target: Command = (server.protocol, server.port, server.entries)
    return [*module_command(generator.__name__), *target, json.dumps(asdict(load)), folder]


@contextmanager
def clients(server: Server, load: Load, folder: Path) -> Iterator[Clients]:
    """Load in the background. Its timings.csv and per-second client.csv go into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    output = folder / _OUTPUT
    output.write_bytes(b"")
    with running(load_command(server, load, folder), output) as process:
        wait_until_ready(process, lambda: b"connected" in output.read_bytes(), output)
        yield Clients(process, folder)


def apply_load(server: Server, load: Load, folder: Path) -> Timings:
    with clients(server, load, folder) as busy:
        return busy.wait()


def warm_up(server: Server, seconds: float) -> None:
    """Flat out, so that a JVM's compiler is done before anything is measured."""
    with scratch() as folder:
        apply_load(server, Load(seconds, None, connections=4, mix=mixed(server.protocol)), folder)
