"""Gathers what is replayed into runs, and puts a run's ceiling into the fields of a summary."""

from collections.abc import Sequence
from datetime import tzinfo

from lagscope.analysis.ceiling import Ceiling, ceiling_of
from lagscope.analysis.figures import Second
from lagscope.analysis.runs import Run
from lagscope.collector.sink import Sink
from lagscope.model.observations import Observation, Settings
from lagscope.outputs.tables import Value, rounded
from lagscope.outputs.times import iso_second


class Runs(Sink):
    """One run for each server."""

    wants_seconds = True

    def __init__(self, label: str = "", keeps_etimes: bool = False) -> None:
        self.by_server: dict[str, Run] = {}
        self._label = label
        self._keeps_etimes = keeps_etimes

    def of(self, server: str) -> Run:
        if server not in self.by_server:
            self.by_server[server] = Run(self._label, self._keeps_etimes)
        return self.by_server[server]

    def observed(self, observations: Sequence[Observation]) -> None:
        for each in observations:
            if isinstance(each, Settings):  # the last: a server may start after its recording
                self.of(each.origin.server).settings = each.values

    def settled(self, seconds: Sequence[Second]) -> None:
        for second in seconds:
            self.of(second.server).add(second)


def ceiling_fields(run: Run, warm_up_s: float | None, zone: tzinfo | None) -> dict[str, Value]:
    found = ceiling_of(run, warm_up_s)
    flat = found if isinstance(found, Ceiling) else None
    return {
        "ceiling_metric": flat.metric if flat else None,
        "ceiling_level": rounded(flat.level) if flat else None,
        "ceiling_start": iso_second(flat.window.start, zone) if flat else None,
        "ceiling_end": iso_second(flat.window.end, zone) if flat else None,
        "ceiling_limit": flat.limit if flat else None,
        "ceiling": found.sentences if isinstance(found, Ceiling) else (found,),
    }
