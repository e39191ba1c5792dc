"""Real servers, real load and injected faults, to measure how often lagscope is right.

Results go to standard output as Markdown. Exit 1: a target was missed; 2: the lab could not run.
"""

import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from lab.faults.decks import KINDS, Dealer, everything, one_at_a_time, two_at_once
from lab.faults.injector import Plan, inject_faults
from lab.faults.scoring import score
from lab.folders import new_run
from lab.load.generator import Load
from lab.processes import LabError
from lab.product import NOBODYS_RECORDING, RECORDING
from lab.report import progress
from lab.scenarios.calm import record_calm, score_calm
from lab.scenarios.ceilings import BOUNDS, ceilings
from lab.scenarios.collectors import collectors
from lab.scenarios.counting import buffered_389ds
from lab.scenarios.everyday import JDKS, record_everyday, score_everyday
from lab.scenarios.overhead import overhead
from lab.scenarios.playground import playground
from lab.scenarios.remote import remote
from lab.scenarios.screen import watch_incidents
from lab.scenarios.soak import soak
from lab.servers.jvm import COLLECTORS, DEFAULT_JDK
from lab.servers.opendj import Options
from lab.servers.stacks import STACKS

_DIRECTORIES = ("opendj", "openldap")


def _folder(given: Namespace, detail: object = None) -> Path:
    folder = new_run(given.command if detail is None else f"{given.command}-{detail}", given.out)
    progress(f"keeping this run in {folder}")
    return folder


def _opendj(given: Namespace) -> bool:
    """fetch, start, load and stop OpenDJ, for you to watch"""
    options = Options(jdk=given.jdk, collector=given.collector, cached_entries=100_000)
    return playground(_folder(given), options, Load(given.seconds, given.rate or None))


def _faults(given: Namespace) -> bool:
    """take resources from a server, one at a time, while lagscope records; then score it"""
    return _inject_and_score(given, one_at_a_time)


def _pairs(given: Namespace) -> bool:
    """inject two faults at once, and see whether both are named"""
    return _inject_and_score(given, two_at_once)


def _trial(given: Namespace) -> bool:
    """inject every kind of fault, waits included, at every size into every stack"""
    return _inject_and_score(given, everything)


def _inject_and_score(given: Namespace, deal: Dealer) -> bool:
    progress(f"seed {given.seed}")
    plan = Plan(
        deal, given.rounds, given.kinds, given.seed, given.warm_up, given.baseline, given.as_nobody
    )
    folders = []
    for stack in given.servers:
        folders.append(_folder(given, stack))
        inject_faults(stack, plan, folders[-1])
    passed = score(folders)
    if given.as_nobody:
        print("As an ordinary user, for which there is no target:\n")
        score(folders, NOBODYS_RECORDING)
    return passed


def _score(given: Namespace) -> bool:
    """score earlier runs of faults, pairs or trial by today's rules"""
    recorded = NOBODYS_RECORDING if given.as_nobody else RECORDING
    return score(given.runs, recorded, every_fault=given.all)


def _everyday(given: Namespace) -> bool:
    """see whether ordinary young pauses are listed as gc"""
    folders = list(given.score)
    for jdk in [] if given.score else given.jdks:
        folders.append(_folder(given, f"jdk{jdk}"))
        record_everyday(folders[-1], jdk, given.seconds, given.warm_up)
    return score_everyday(folders)


def _calm(given: Namespace) -> bool:
    """look for false alarms when nothing is wrong"""
    folders = list(given.score)
    for stack in [] if given.score else given.servers:
        folders.append(_folder(given, stack))
        record_calm(folders[-1], stack, given.seconds, given.warm_up)
    return score_calm(folders)


def _screen(given: Namespace) -> bool:
    """see how soon a web stack's incidents are on the screen, with their causes"""
    return watch_incidents(_folder(given), given.warm_up, given.baseline)


def _ceilings(given: Namespace) -> bool:
    """see whether the bottleneck of a benchmark is found"""
    return ceilings(_folder(given), given.bounds, given.seconds)


def _collectors(given: Namespace) -> bool:
    """compare OpenDJ under two garbage collectors"""
    return collectors(_folder(given), given.collectors, given.seconds, given.warm_up)


def _389ds(given: Namespace) -> bool:
    """count the operations of a server that buffers its log"""
    return buffered_389ds(_folder(given), given.seconds)


def _soak(given: Namespace) -> bool:
    """record through rotations and restarts, and watch lagscope's own size"""
    return soak(_folder(given), given.seconds)


def _overhead(given: Namespace) -> bool:
    """measure what watching costs OpenDJ"""
    if given.pairs < 2:
        raise LabError("--pairs: it takes at least 2 to tell the noise")
    return overhead(_folder(given), given.pairs, given.seconds, given.warm_up)


def _remote(given: Namespace) -> bool:
    """measure what watching over ssh costs the far side and the laptop"""
    return remote(_folder(given), given.hosts, given.seconds)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="python -m lab", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(action: Callable[[Namespace], bool], **numbers: int) -> ArgumentParser:
        added = commands.add_parser(action.__name__.lstrip("_"), help=action.__doc__)
        added.set_defaults(action=action)
        if action is not _score:
            added.add_argument("--out", type=Path, help="where runs are kept (default .lab/runs)")
        for name, default in numbers.items():
            flag = f"--{name.replace('_', '-')}"
            added.add_argument(flag, type=int, default=default, help="default %(default)s")
        return added

    watched = command(_opendj, seconds=300, rate=400, jdk=DEFAULT_JDK)
    watched.add_argument("--collector", choices=COLLECTORS, default="g1")
    for action, rounds, stacks in (
        (_faults, 5, _DIRECTORIES),
        (_pairs, 1, _DIRECTORIES),
        (_trial, 2, STACKS),
    ):
        faults = command(action, rounds=rounds, warm_up=30, baseline=30, seed=int(time.time()))
        faults.add_argument("--servers", nargs="+", choices=STACKS, default=stacks)
        names = [kind.name for kind in KINDS]
        faults.add_argument("--kinds", nargs="+", choices=names, default=names)
        faults.add_argument(
            "--as-nobody",
            type=Path,
            metavar="LAGSCOPE",
            help="also record as the user nobody, with a lagscope that this user can run",
        )
    scored = command(_score)
    scored.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    scored.add_argument("--all", action="store_true", help="list every fault, not only mistakes")
    scored.add_argument("--as-nobody", action="store_true", help="score that user's recordings")
    everyday = command(_everyday, seconds=120, warm_up=30)
    everyday.add_argument("--jdks", nargs="+", type=int, default=JDKS)
    everyday.add_argument("--score", nargs="+", type=Path, default=[], help="earlier runs instead")
    calm = command(_calm, seconds=3600, warm_up=30)
    calm.add_argument("--servers", nargs="+", choices=STACKS, default=["opendj"])
    calm.add_argument("--score", nargs="+", type=Path, default=[], help="earlier runs instead")
    command(_screen, warm_up=10, baseline=45)
    bounds = command(_ceilings, seconds=30)
    bounds.add_argument("--bounds", nargs="+", choices=BOUNDS, default=list(BOUNDS))
    compared = command(_collectors, seconds=60, warm_up=30)
    compared.add_argument("--collectors", nargs=2, choices=COLLECTORS, default=["serial", "z"])
    command(_389ds, seconds=45)
    command(_soak, seconds=3600)
    command(_overhead, pairs=8, seconds=10, warm_up=60)
    command(_remote, hosts=10, seconds=60)
    return parser


def main() -> int:
    given = _parser().parse_args()
    # As an exception, so that servers, cgroups and scratch folders are cleared away.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        return 0 if given.action(given) else 1
    except (LabError, OSError) as error:
        print(f"lab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
