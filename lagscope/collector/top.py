"""Reads operations for `top`: whole inputs for the command, or one window of a session."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from lagscope.analysis.top import Top
from lagscope.collector.merging import REPLAY_SETTLE_S, merged, own_window, progress_of
from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import ALL_TIME, GroupKey, Input, ReadOptions, Window, with_options
from lagscope.model.observations import Block, Observation, Source, Tally
from lagscope.model.selection import Selection
from lagscope.model.where import Where
from lagscope.sources.opening import open_inputs

if TYPE_CHECKING:  # `top` starts sooner without the engine
    from lagscope.collector.session import Session


class TopReading:
    """One pass over the inputs, which needs no timeline because totals add up in any order."""

    def __init__(self, inputs: Sequence[Input], by: GroupKey, window: Window = ALL_TIME) -> None:
        """Raises `UnusableInput`."""
        self._archives = open_inputs(
            with_options(inputs, group_by=by, only_totals=True, window=window)
        )
        if window != ALL_TIME:
            for archive in self._archives:
                archive.seek(window)
        self.window = own_window(self._archives) if window == ALL_TIME else window
        self.tops: dict[str, Top] = {}  # by server
        self.sources: dict[str, Source] = {}  # an access log of each

    @property
    def progress(self) -> float:
        return progress_of(self._archives)

    def batches(self) -> Iterator[list[Observation]]:
        """Does the reading, and hands on each batch once it has been counted."""
        for batch, _ in merged(self._archives, self.window.end + REPLAY_SETTLE_S):
            for seen in batch:
                server = seen.origin.server
                if isinstance(seen, Source) and seen.kind == "access":
                    self.sources[server] = seen
                    self.tops.setdefault(server, Top(self.window))
                elif server in self.tops:
                    self.tops[server].add([seen])
            yield batch


def top_of(
    session: "Session",
    server: str,
    window: Window,
    by: GroupKey,
    where: Where | None = None,
    step_s: int | None = None,
) -> tuple[Top, str]:
    """The top table, and a sentence on any data that it lacks.

    It may read files. Raises `UnusableInput`.
    """
    selection, top = Selection(ReadOptions(where=where, group_by=by)), Top(window, step_s)
    logs = [
        log
        for log in session.raw_logs()
        if log.source.kind == "access" and log.source.origin.server == server
    ]
    caveat = ""
    if not selection.needs_lines:
        top.add(_selected(session.observations(window), server, selection))
        if not (selection.needs_cells and selection.lacked_cells):
            return top, caveat
        caveat = "This was recorded without shapes, and its raw lines are not available."
    if logs:
        top = Top(window, step_s)
        for log in logs:
            top.add(log.observations(window, where, by))
        return top, " ".join(filter(None, (log.missing(window) for log in logs)))
    if selection.needs_lines or selection.tests_cells:
        raise UnusableInput("that needs the raw lines, which are not available: replay the log")
    return top, caveat


def _selected(
    observations: Iterable[Observation], server: str, selection: Selection
) -> Iterator[Observation]:
    as_it_is = selection.where is None and selection.group_by == "shape"
    for seen in (each for each in observations if each.origin.server == server):
        if isinstance(seen, Tally) or (isinstance(seen, Block) and not as_it_is):
            tallies = seen.tallies() if isinstance(seen, Block) else [seen]
            yield from filter(None, map(selection.of, tallies))
        else:
            yield seen
