"""One line per second. The names and order of its columns are promises: only add at the end."""

import json
from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from itertools import chain, repeat
from operator import add

from lagscope.analysis.figures import Columns, Seconds
from lagscope.collector.sink import Sink
from lagscope.model.metrics import (
    HOST_FIELDS,
    LATE_FIELDS,
    LOG_FIELDS,
    METRICS,
    OPTIONAL_FIELDS,
    TUNING_FIELDS,
)
from lagscope.model.observations import HostSample, Observation, SeriesSample, series_name
from lagscope.outputs.tables import Table, TableFormat, cell_text
from lagscope.outputs.times import iso_seconds

TEXT_SECOND_COLUMNS = ("time", "epoch", *LOG_FIELDS, *HOST_FIELDS, *LATE_FIELDS)
SECOND_COLUMNS = (*TEXT_SECOND_COLUMNS, "server", *TUNING_FIELDS)
_HEADS = {"text": "%-25s %10d", "csv": "%s,%d", "jsonl": '{"time":"%s","epoch":%d'}
_UNKNOWN = {"text": "-", "csv": "", "jsonl": "null"}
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
        self._head = _HEADS[form]
        self._columns: tuple[str, ...] = ()  # from the header on
        self._extra_columns: dict[str, None] = {}
        self._has_names = False

    def observed(self, observations: Sequence[Observation]) -> None:
        if self._columns:
            return
        for each in observations:
            self._has_names |= bool(each.origin.server)
            if isinstance(each, HostSample):
                self._add_columns([name for name in OPTIONAL_FIELDS if name in each.means])
            elif isinstance(each, SeriesSample):
                self._add_columns([series_name(each.origin, column) for column in each.values])

    def settled(self, servers: Sequence[Seconds]) -> None:
        if not self._columns:
            self._open()
        span = servers[0].span
        heads = list(map(self._head.__mod__, zip(iso_seconds(span, self._zone), span, strict=True)))
        lines = zip(*(map(add, heads, self._tails(each)) for each in servers), strict=True)
        self._write("".join(chain.from_iterable(lines)))

    def _add_columns(self, names: Sequence[str]) -> None:
        if len(self._extra_columns) < _MOST_EXTRA_COLUMNS:
            self._extra_columns.update(dict.fromkeys(names))

    def _open(self) -> None:
        self._columns = SECOND_COLUMNS
        if self._form == "text":
            self._columns = (*TEXT_SECOND_COLUMNS, *(["server"] if self._has_names else []))
        if self._form != "jsonl":
            self._columns += tuple(self._extra_columns)
        self._write(Table(self._form, self._columns, _TEXT_WIDTHS).header())

    def _tails(self, seconds: Seconds) -> Iterator[str]:
        """Each second's line, from after its epoch."""
        columns = {**seconds.columns, **seconds.series}
        optional = [name for name in columns if name in OPTIONAL_FIELDS or name in seconds.series]
        tails = self._formatted(seconds.server, columns, len(seconds.epochs), optional)
        if len(tails) == len(seconds.span):
            return iter(tails)
        filled = dict(zip(seconds.epochs, tails, strict=True))
        return chain.from_iterable(
            map(filled.get, span, repeat(self._blank(seconds.server, zeros)))
            for span, zeros in seconds.stretches
        )

    def _blank(self, server: str, zeros: Sequence[str]) -> str:
        return self._formatted(server, dict.fromkeys(zeros, (0,)), 1, ())[0]

    def _formatted(
        self, server: str, columns: Columns, count: int, optional: Sequence[str]
    ) -> list[str]:
        """A column that is the same in all rows, as most are, becomes part of the template."""
        template, varying = "", []
        for name in self._columns[2:]:
            cells = self._cells(name, columns.get(name, ()), server)
            lead, place = self._place_for(name)
            if len(cells) > 1:
                varying.append(cells)
            template += lead + (place if len(cells) > 1 else (place % cells[0]).replace("%", "%%"))
        if self._form == "jsonl":
            for name in optional:  # only the seconds that have them
                key, cells = json.dumps(name), _numbers(columns[name])
                varying.append([f",{key}:{each}" if each != "nan" else "" for each in cells])
            template += "%s" * len(optional) + "}"
        tails = (
            list(map(template.__mod__, zip(*varying, strict=True)))
            if varying
            else [template % ()] * count
        )
        return list(
            map(add, map(str.rstrip, tails) if self._form == "text" else tails, repeat("\n"))
        )

    def _place_for(self, name: str) -> tuple[str, str]:
        """What comes before a cell, and the cell's place in a template."""
        if self._form == "text":
            width = _TEXT_WIDTHS.get(name, 0)
            return " ", f"%{'-' * (width < 0)}{max(abs(width), len(name))}s"
        return "," if self._form == "csv" else f',"{name}":', "%s"

    def _cells(self, name: str, values: Sequence[float], server: str) -> list[str]:
        """One alone if they are all the same."""
        unknown = _UNKNOWN[self._form]
        if name == "server":
            return [cell_text(self._form, server) if server else unknown]
        if not values:
            return [unknown]
        if values.count(values[0]) == len(values):
            values = values[:1]
        if name.endswith("_bytes") and name in METRICS:
            return _numbers(values, 0, unknown)
        if self._form == "text" and name in HOST_FIELDS:
            shorter = "{:.2f}" if name.endswith("_ms") else "{:.1f}"
            return [shorter.format(round(each, 3)) if each == each else unknown for each in values]
        return _numbers(values, 3, unknown)


def _numbers(values: Sequence[float], decimals: int = 3, unknown: str = "nan") -> list[str]:
    """Rounded, and without trailing zeros. They are made as one text, which is much quicker."""
    if isinstance(sum(values), int):
        return list(map(str, values))
    if not decimals:
        return [str(round(round(each, 3))) if each == each else unknown for each in values]
    text = f"%.{decimals}f\n" * len(values) % tuple(values)
    for _ in range(decimals):
        text = text.replace("0\n", "\n")
    return text.replace(".\n", "\n").replace("-0\n", "0\n").replace("nan", unknown).split("\n")[:-1]
