"""One recorded run: a server under steady load, and a shuffled deck of faults."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from random import Random
from typing import NamedTuple

from lab.faults.cgroups import own_cgroups
from lab.faults.kinds import KINDS, STRENGTHS, Kind, Target, lay_out_disk_file
from lab.faults.network import own_network
from lab.faults.truth import Fault, write_truth
from lab.folders import scratch
from lab.load.clients import clients, warm_up
from lab.load.generator import Load
from lab.load.ldap import search_unindexed
from lab.processes import Command
from lab.product import recording
from lab.report import progress
from lab.servers import opendj
from lab.servers.openldap import openldap
from lab.servers.server import Server

SERVERS = ("opendj", "openldap")
_OPENDJ = opendj.Options(heap="2g", fsync=True, cached_entries=100_000)
_BASELINE_S = 15
_GAP_S = (3.5, 5.0)  # random, so that no fault is aimed at an operation or a sample
_LONGEST_FAULT_S = 30


class Plan(NamedTuple):
    rounds: int  # each has every kind once
    kinds: Collection[str]
    warm_up_s: float
    seed: int


def inject_faults(server_name: str, plan: Plan, run_folder: Path) -> None:
    if server_name == "opendj":
        opendj.prepare(_OPENDJ)  # while there is still a network to fetch it from
    with (
        own_network() as network,
        own_cgroups() as cgroups,
        scratch() as folder,
        _start(server_name, run_folder / "logs", cgroups.as_server if cgroups else ()) as server,
    ):
        if cgroups is None:
            progress("no version 1 cgroups here: throttling and memory pressure are left out")
        target = Target(server, network, cgroups, folder)
        lay_out_disk_file(target)
        if server.gc_log:
            search_unindexed(server.port, 1)  # fills the entry cache
            warm_up(server, plan.warm_up_s)
        chance = Random(f"{plan.seed} {server_name}")
        kinds = [kind for kind in KINDS if kind.name in plan.kinds and kind.suits(target)]
        _play(list(_deal(kinds, plan.rounds, chance)), target, chance, run_folder)


def _start(server_name: str, logs: Path, wrapper: Command) -> AbstractContextManager[Server]:
    if server_name == "opendj":
        return opendj.opendj(logs, _OPENDJ, wrapper)
    return openldap(logs, wrapper=wrapper)


def _deal(kinds: Sequence[Kind], rounds: int, chance: Random) -> Iterator[tuple[Kind, int]]:
    """Strengths go round, beginning with the middle one."""
    for number in range(rounds):
        for kind in chance.sample(kinds, len(kinds)):
            yield kind, (number + 1) % STRENGTHS


def _play(deck: Sequence[tuple[Kind, int]], target: Target, chance: Random, folder: Path) -> None:
    load = Load(seconds=2 * _BASELINE_S + len(deck) * (_LONGEST_FAULT_S + max(_GAP_S)))
    faults = []
    with (
        recording(target.server.logs, folder, target.on_host),
        clients(target.server, load, folder) as busy,
    ):
        time.sleep(_BASELINE_S)
        try:
            for number, (kind, strength) in enumerate(deck, 1):
                progress(f"{number}/{len(deck)} {kind.name}, strength {strength + 1}")
                start = time.time()
                culprit = kind.inject(target, strength) or ("", 0)
                faults.append(
                    Fault(start, time.time(), kind.name, strength + 1, kind.cause, *culprit)
                )
                time.sleep(chance.uniform(*_GAP_S))
        finally:
            write_truth(folder, faults)
        busy.finish()
