"""Completes or filters a window of observations from the raw lines."""

from collections.abc import Iterable, Iterator, Sequence
from math import inf

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Window
from lagscope.model.observations import Observation, Stop, Tally
from lagscope.model.tallies import only_kinds
from lagscope.model.where import Where
from lagscope.sources.protocol import RawLog


def filtered_window(
    kept: Iterable[Observation],
    kept_from: float,
    raw_logs: Sequence[RawLog],
    window: Window,
    where: Where | None,
) -> Iterator[Observation]:
    """`kept` has the tallies and stops from `kept_from` on. The raw lines supply the others."""
    access_logs = [log for log in raw_logs if log.source.kind == "access"]
    needs_lines = where is not None and not where.only_kinds
    if needs_lines and not access_logs:
        raise UnusableInput(
            "the raw lines are not at hand, so only the kind of operation can be filtered: "
            "use op=..., or replay the log itself"
        )
    for observation in kept:
        if not isinstance(observation, Tally) or where is None:
            yield observation
        elif not needs_lines and (tally := only_kinds(observation, where)):
            yield tally
    for log in raw_logs:
        until = min(window.end, inf if needs_lines and log in access_logs else kept_from)
        if until > window.start:
            yield from _read_again(log, Window(window.start, until), where)


def _read_again(log: RawLog, window: Window, where: Where | None) -> Iterator[Observation]:
    for observation in log.observations(window, where):
        match observation:
            case Tally(epoch=time) | Stop(end=time) if window.holds(time):
                yield observation
