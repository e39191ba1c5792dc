"""Is an incident on the screen, with its cause, before anyone has pressed a key?

The stack is nginx, Tomcat and PostgreSQL. One terminal is given nginx's log alone, and the other
the logs of all three.
"""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from lab.load.clients import clients
from lab.load.generator import Load
from lab.load.mixes import mixed
from lab.processes import Command, LabError
from lab.product import LAGSCOPE, recording
from lab.report import Check, conclude, progress
from lab.servers.stacks import STACKS, Setup, Stack
from lab.servers.web import balancing_nginx
from lab.tmux import Terminal, terminal

SIZES = ((80, 24), (160, 45))
_RATE = 25
_FAULT_S = 12
_GAP_S = 15
_LONGEST_RUN_S = 600
_NOW = re.compile(r"^ +(?:NOW (\d+) s|\d+ s ago) +(.*)")


def _lock_a_table(stack: Stack) -> None:
    assert stack.database
    stack.database.execute(f"begin; lock users; select pg_sleep({_FAULT_S / 3}); commit")


def _kill(stack: Stack) -> None:
    stack.server.service.kill()
    stack.server.service.start()


def _hang(stack: Stack) -> None:
    with stack.server.service.frozen():
        time.sleep(_FAULT_S)


class Incident(NamedTuple):
    name: str
    inject: Callable[[Stack], None]
    says: str  # a pattern, for the line that tells what is happening now and for the report
    within_s: int


INCIDENTS = (
    Incident("table lock", _lock_a_table, r"waited for a lock", 10),
    Incident("hang", _hang, r"stopped", 10),
    Incident("502 burst", _kill, r"refused connections|was down", 10),
    Incident("regression", lambda stack: stack.order("regress"), r"/api/users/\? .*slower", 45),
)


def watch_incidents(folder: Path, warm_up_s: float, baseline_s: float) -> bool:
    checks: list[Check] = []
    with _web_stack(folder, warm_up_s) as (stack, front, tiers), ExitStack() as opened:
        opened.enter_context(recording(front, folder))
        screens = {}
        for (columns, rows), logs in zip(SIZES, (front, tiers), strict=True):
            command = [LAGSCOPE, *logs, "--dump-dir", folder]
            window = terminal(command, columns=columns, rows=rows)
            screens[f"{columns}x{rows}"] = opened.enter_context(window)
        time.sleep(baseline_s)
        for incident in INCIDENTS:
            progress(incident.name)
            with ThreadPoolExecutor() as threads:
                injected = threads.submit(incident.inject, stack)
                seen = [
                    threads.submit(_notice, incident, *each, folder) for each in screens.items()
                ]
                checks += [each.result() for each in seen]
                injected.result()
            time.sleep(_GAP_S)
            checks += [_report(incident, *each) for each in screens.items()]
    return conclude(checks)


@contextmanager
def _web_stack(folder: Path, warm_up_s: float) -> Iterator[tuple[Stack, Command, Command]]:
    """Under load. Also gives the arguments for the front server, and for all three."""
    logs = folder / "logs"
    with (
        STACKS["tomcat"](Setup(logs / "app", warm_up_s)) as stack,
        balancing_nginx(logs / "web", [stack.server.port]) as web,
        clients(web, Load(_LONGEST_RUN_S, _RATE, mix=mixed("http"), reconnects=True), folder),
    ):
        app: Sequence[str] = [f"app={log}" for log in stack.server.logs]
        yield stack, web.logs, [f"web={web.access_log}", *app, f"db={logs}/app/postgresql.log"]


def _notice(incident: Incident, size: str, screen: Terminal, folder: Path) -> Check:
    began = time.monotonic()

    def tells_of_it(text: str) -> bool:
        found = _NOW.match(text.splitlines()[1])
        if not found or int(found[1] or 0) > time.monotonic() - began + _GAP_S / 3:
            return False
        return bool(re.search(incident.says, found[2]))

    try:
        screen.wait_until(tells_of_it, 2 * incident.within_s)
        took_s = time.monotonic() - began
    except LabError:
        took_s = None
    (folder / f"{incident.name} {size}.txt").write_text(screen.capture())
    found = "not seen" if took_s is None else f"{took_s:.1f} s"
    passed = took_s is not None and took_s <= incident.within_s
    return Check(f"{incident.name} at {size}", found, f"{incident.within_s} s", passed)


def _report(incident: Incident, size: str, screen: Terminal) -> Check:
    screen.press("d")
    notice = screen.wait_for(re.compile(r"Dumped to[^(]*\("))
    path = "".join(notice.partition("Dumped to")[2].partition("(")[0].split())
    screen.press("l")
    with ZipFile(path) as dump:
        says_it = bool(re.search(incident.says, dump.read("report.html").decode()))
    found = "says the same" if says_it else "does not say it"
    return Check(f"{incident.name} in the report from {size}", found, "says the same", says_it)
