"""What a fault is, and what it is injected into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lab.faults.cgroups import Cgroups
from lab.faults.network import Network
from lab.processes import Command
from lab.servers.server import Server
from lab.servers.stacks import Stack

STRENGTHS = 3
HARMLESS = "none"
SHIFT = "shift"  # a lasting slowdown is scored by its sign, whatever cause is named


@dataclass(frozen=True)
class Target:
    stack: Stack
    network: Network
    cgroups: Cgroups | None
    folder: Path  # on the disk of the server's database

    @property
    def server(self) -> Server:
        return self.stack.server

    @property
    def on_host(self) -> Command:
        return self.cgroups.on_host if self.cgroups else ()


class Dose(NamedTuple):
    strength: int  # from 0, which is mild
    seconds: float | None = None  # None: the length that goes with the strength

    def lasting(self, by_strength: Sequence[float] = (0.4, 0.9, 1.8)) -> float:
        return self.seconds or by_strength[self.strength]


class Culprit(NamedTuple):
    name: str
    pid: int


class Kind(NamedTuple):
    name: str
    cause: str  # what lagscope should say; `a|b` where either is true
    inject: Callable[[Target, Dose], Culprit | None]  # returns when the fault is over
    needs: Callable[[Target], object] = lambda _: True
