"""One recorded run: a stack under mixed load, and a shuffled deck of faults."""

import time
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import NamedTuple

from lab.faults.cgroups import own_cgroups
from lab.faults.decks import KINDS, Card, Dealer
from lab.faults.network import own_network
from lab.faults.resources import USE_THE_DISK_FILE, lay_out_disk_file
from lab.faults.target import Culprit, Target
from lab.faults.truth import Fault, write_truth
from lab.folders import scratch
from lab.load.clients import clients
from lab.product import recordings
from lab.report import progress
from lab.servers import opendj
from lab.servers.stacks import OPENDJ, STACKS, Setup

_GAP_S = (3.5, 5.0)  # random, so that no fault is aimed at an operation or a sample
_STAGGER = (0.2, 0.6)  # the second of a pair begins this far into the first
_LONGEST_FAULT_S = 60
_FLUSH_S = 12  # Tomcat writes its log every 10 s


class Plan(NamedTuple):
    deal: Dealer
    rounds: int
    kinds: Collection[str]
    seed: int
    warm_up_s: float
    baseline_s: float
    lagscope_for_nobody: Path | None = None


def inject_faults(stack_name: str, plan: Plan, run_folder: Path) -> None:
    if stack_name == "opendj":
        opendj.prepare(OPENDJ)  # while there is still a network to fetch it from
    with own_network() as network, own_cgroups() as cgroups, scratch() as folder:
        if cgroups is None:
            progress("no version 1 cgroups here: throttling and memory pressure are left out")
        wrappers = (cgroups.as_server, cgroups.on_host) if cgroups else ()
        with STACKS[stack_name](Setup(run_folder / "logs", plan.warm_up_s, *wrappers)) as stack:
            target = Target(stack, network, cgroups, folder)
            chance = Random(f"{plan.seed} {stack_name}")
            kinds = [kind for kind in KINDS if kind.name in plan.kinds and kind.needs(target)]
            if any(kind.name in USE_THE_DISK_FILE for kind in kinds):
                lay_out_disk_file(target)
            _play(list(plan.deal(kinds, plan.rounds, chance)), target, plan, chance, run_folder)


def _play(deck: Sequence[Card], target: Target, plan: Plan, chance: Random, folder: Path) -> None:
    load = target.stack.load(2 * plan.baseline_s + len(deck) * (_LONGEST_FAULT_S + max(_GAP_S)))
    faults = []
    with recordings(target.server.logs, folder, target.on_host, plan.lagscope_for_nobody):
        with clients(target.server, load, folder) as busy:
            time.sleep(plan.baseline_s)
            try:
                for number, card in enumerate(deck, 1):
                    progress(f"{number}/{len(deck)} {' + '.join(kind.name for kind, _ in card)}")
                    faults.append(_inject(card, target, chance))
                    # Its backlog, or a restarted server's warming up, must not blur the next one.
                    lingers = len(card) > 1 or card[0][0].name == "restart"
                    backlog_s = (faults[-1].end - faults[-1].start) * lingers
                    time.sleep(backlog_s + chance.uniform(*_GAP_S))
            finally:
                write_truth(folder, faults)
            busy.finish()
        time.sleep(_FLUSH_S)


def _inject(card: Card, target: Target, chance: Random) -> Fault:
    start = time.time()
    injections: list[Future[Culprit | None]] = []
    with ThreadPoolExecutor() as threads:
        for kind, dose in card:
            if injections:
                time.sleep(chance.uniform(*_STAGGER) * card[0][1].lasting())
            injections.append(threads.submit(kind.inject, target, dose))
    culprits = [each.result() for each in injections]
    culprit = culprits[0] if len(card) == 1 else None
    names = "+".join(kind.name for kind, _ in card)
    causes = "+".join(kind.cause for kind, _ in card)
    return Fault(start, time.time(), names, card[0][1].strength + 1, causes, *(culprit or ("", 0)))
