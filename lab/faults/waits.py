"""Faults in which the server waits for something else, and uses no resource meanwhile."""

import socket
import time
from contextlib import ExitStack
from random import Random

from lab.faults.target import SHIFT, Dose, Kind, Target
from lab.load import http, ldap
from lab.load.answers import wait_for_answer
from lab.processes import LOOPBACK, PATIENCE_S

# The kind of request in a burst, and how long each holds a worker.
_BURSTS = {"http": ("list", 0.08), "ldap": ("report", 0.3)}
_REGRESSION_S = 45


def _held_monitor(target: Target, dose: Dose) -> None:
    target.stack.order(f"hold {dose.lasting()}")
    time.sleep(dose.lasting())


def _table_lock(target: Target, dose: Dose) -> None:
    assert target.stack.database
    target.stack.database.execute(f"begin; lock users; select pg_sleep({dose.lasting()}); commit")


def _slow_back_end(target: Target, dose: Dose) -> None:
    """The database, or one of the applications, takes that much longer over every request."""

    def drag(seconds: float) -> None:
        if database := target.stack.database:
            database.execute(f"update drag set seconds = {seconds}")
        else:
            target.stack.order(f"drag {seconds}", applications=1)

    drag(dose.lasting() / 2 + 0.05)
    time.sleep(dose.lasting() / 2 + 0.3)
    drag(0)
    time.sleep(dose.lasting() / 2)


def _stopped_back_end(target: Target, dose: Dose) -> None:
    with target.stack.back_ends[0].frozen():
        time.sleep(dose.lasting())


def _killed_back_end(target: Target, dose: Dose) -> None:
    target.stack.back_ends[0].kill()
    time.sleep(dose.lasting())
    target.stack.back_ends[0].start()


def _restart(target: Target, dose: Dose) -> None:
    target.server.service.stop()
    time.sleep(dose.lasting())
    target.server.service.start()


def _burst(target: Target, dose: Dose) -> None:
    """Ordinary requests, but so many at once that they keep every worker busy for that long."""
    kind, each_s = _BURSTS[target.server.protocol]
    _ask_at_once(target, kind, target.stack.workers * (1 + round(dose.lasting() / each_s)))


def _runaway_request(target: Target, dose: Dose) -> None:
    _ask_at_once(target, f"runaway {dose.lasting()}", 1)


def _regression(target: Target, _: Dose) -> None:
    target.stack.order("regress")
    time.sleep(_REGRESSION_S)


def _ask_at_once(target: Target, kind: str, count: int) -> None:
    server, chance = target.server, Random(count)
    wire = ldap if server.protocol == "ldap" else http
    with ExitStack() as opened:
        connections = [
            opened.enter_context(socket.create_connection((LOOPBACK, server.port), PATIENCE_S))
            for _ in range(count)
        ]
        for connection in connections if wire.GREETING else ():
            connection.sendall(wire.GREETING)
            wait_for_answer(connection, wire.read)
        for connection in connections:
            connection.sendall(wire.request(kind, 2, server.entries, chance))
        for connection in connections:
            wait_for_answer(connection, wire.read)


def _has_back_end(target: Target) -> bool:
    return bool(target.stack.back_ends)


def _is_directory(target: Target) -> bool:
    return target.server.protocol == "ldap"


WAIT_FAULTS = (
    Kind("monitor", "lock", _held_monitor, lambda target: target.stack.database),
    Kind("table-lock", "backend", _table_lock, lambda target: target.stack.database),
    Kind("slow-back-end", "backend", _slow_back_end, _has_back_end),
    Kind("stopped-back-end", "backend", _stopped_back_end, _has_back_end),
    Kind("killed-back-end", "restart", _killed_back_end, _has_back_end),
    Kind("restart", "restart", _restart),
    Kind("burst", "queue", _burst, _has_back_end),
    # A directory server's workers compute, so a burst that fills them fills the processors too.
    Kind("search-burst", "queue|cpu", _burst, _is_directory),
    Kind("runaway", "request", _runaway_request, _has_back_end),
)
# It never ends, so it comes last.
REGRESSION = Kind("regression", SHIFT, _regression, _has_back_end)
