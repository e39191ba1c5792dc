"""The breakdown of one window, counted from the raw lines in the background."""

from itertools import chain

from lagscope.analysis.breakdown import Breakdown, break_down, break_down_tallies
from lagscope.collector.session import Session
from lagscope.model.inputs import Window
from lagscope.model.observations import Tally
from lagscope.model.where import Where
from lagscope.tui.state.jobs import Jobs


class Shares:
    def __init__(self, session: Session, jobs: Jobs) -> None:
        self.window: Window | None = None
        self.breakdown: Breakdown | None = None
        self.caveat = ""
        self.place = 0
        self.conditions: list[str] = []  # the filter that each row stands for, as last drawn
        self._session = session
        self._jobs = jobs

    def forget(self) -> None:
        self.window, self.breakdown, self.caveat, self.place = None, None, "", 0

    def count(self, server: str, window: Window, where: Where | None) -> None:
        """Once, until `forget`: the rows must hold still while time moves on."""
        if self.window is not None or self._jobs.is_running("breakdown"):
            return
        self.window = window

        def done(counted: tuple[Breakdown, str]) -> None:
            if self.window is window:
                self.breakdown, self.caveat = counted

        self._jobs.start(
            "breakdown",
            lambda: self._scan(server, window, where),
            done,
            lambda reason: done((Breakdown([], [], []), reason)),
        )

    def _scan(self, server: str, window: Window, where: Where | None) -> tuple[Breakdown, str]:
        logs = [
            log
            for log in self._session.raw_logs()
            if log.source.kind == "access" and log.source.origin.server == server
        ]
        if not logs:
            tallies = (
                each
                for each in self._session.observations(window, where)
                if isinstance(each, Tally)
                and each.origin.server == server
                and window.holds(each.epoch)
            )
            caveat = "Clients and shapes need the raw lines, which are not at hand: replay the log."
            return break_down_tallies(tallies), caveat
        operations = chain.from_iterable(log.operations(window) for log in logs)
        breakdown = break_down(filter(where.matches, operations) if where else operations)
        return breakdown, " ".join(filter(None, (log.missing(window) for log in logs)))
