"""One line per second."""

from collections.abc import Callable, Sequence
from datetime import tzinfo

from lagscope.analysis.figures import Second
from lagscope.collector.sink import Sink
from lagscope.model.metrics import HOST_FIELDS, OPTIONAL_FIELDS
from lagscope.model.observations import HostSample, Observation, SeriesSample, series_name
from lagscope.outputs.rows import SECOND_COLUMNS, TEXT_SECOND_COLUMNS, second_row
from lagscope.outputs.tables import Row, Table, TableFormat, Value

_TEXT_WIDTHS = {"time": -25, "epoch": 10, "ops": 6, "server": -1} | dict.fromkeys(
    ("avg_ms", "p50_ms", "p99_ms", "peak_ms"), 9
)
_MOST_EXTRA_COLUMNS = 200


class SecondLines(Sink):
    """Text and CSV get a column for each optional field that was seen before their header."""

    wants_seconds = True

    def __init__(self, form: TableFormat, zone: tzinfo | None, write: Callable[[str], object]):
        self._form = form
        self._zone = zone
        self._write = write
        self._table: Table | None = None
        self._extra_columns: dict[str, None] = {}
        self._has_names = False

    def observed(self, observations: Sequence[Observation]) -> None:
        if self._table:
            return
        for each in observations:
            self._has_names |= bool(each.origin.server)
            if isinstance(each, HostSample):
                self._add_columns([name for name in OPTIONAL_FIELDS if name in each.means])
            elif isinstance(each, SeriesSample):
                self._add_columns([series_name(each.origin, column) for column in each.values])

    def settled(self, seconds: Sequence[Second]) -> None:
        rows: list[Row] = [second_row(second, self._zone) for second in seconds]
        if self._form == "text":
            rows = [{**row, **_shorter_host_figures(row)} for row in rows]
        self._write(self._opened().lines(rows))

    def _add_columns(self, names: Sequence[str]) -> None:
        if len(self._extra_columns) < _MOST_EXTRA_COLUMNS:
            self._extra_columns.update(dict.fromkeys(names))

    def _opened(self) -> Table:
        if self._table is None:
            columns: Sequence[str] = SECOND_COLUMNS
            if self._form == "text":
                columns = (*TEXT_SECOND_COLUMNS, *(["server"] if self._has_names else []))
            self._table = Table(self._form, (*columns, *self._extra_columns), _TEXT_WIDTHS)
            self._write(self._table.header())
        return self._table


def _shorter_host_figures(row: Row) -> dict[str, Value]:
    return {
        name: f"{value:.2f}" if name.endswith("_ms") else f"{value:.1f}"
        for name in HOST_FIELDS
        if isinstance(value := row[name], int | float) and not name.endswith("_bytes")
    }
