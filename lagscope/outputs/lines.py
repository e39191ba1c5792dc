"""A line per second or interval. The columns' names and order are promises: only add at the end."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from itertools import chain, repeat
from operator import add

from lagscope.analysis.figures import Columns, Second, Seconds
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
from lagscope.outputs.intervals import Intervals
from lagscope.outputs.tables import Table, TableFormat, cell_text
from lagscope.outputs.times import iso_second, iso_seconds

TEXT_SECOND_COLUMNS = ("time", "epoch", *LOG_FIELDS, *HOST_FIELDS, *LATE_FIELDS)
SECOND_COLUMNS = (*TEXT_SECOND_COLUMNS, "server", *TUNING_FIELDS)
SECOND_FIELDS = tuple(dict.fromkeys((*SECOND_COLUMNS, "seconds", *METRICS)))  # for --fields
# Lines are made without their times, so that all blank seconds can share one.
_TIME, _EPOCH = "\0", "\1"
_UNKNOWN = {"text": "-", "csv": "", "jsonl": "null"}
_TEXT_WIDTHS = {"time": -25, "epoch": 10, "ops": 6, "server": -1} | dict.fromkeys(
    ("avg_ms", "p50_ms", "p99_ms", "peak_ms"), 9
)
_MOST_EXTRA_COLUMNS = 200


class SecondLines(Sink):
    """Text and CSV get a column for each optional field that was seen before their header."""

    wants_seconds = True

    def __init__(
        self,
        form: TableFormat,
        zone: tzinfo | None,
        write: Callable[[str], object],
        fields: Sequence[str] = (),
        interval_s: int = 1,
    ) -> None:
        self._form = form
        self._zone = zone
        self._write = write
        self._fields = tuple(fields)
        self._intervals = Intervals(interval_s, zone) if interval_s > 1 else None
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
        if self._intervals:
            self._write_intervals(self._intervals.add(servers))
            return
        span = servers[0].span
        times, epochs = iso_seconds(span, self._zone), list(map(str, span))
        lines = (_with_times(self._undated(each), times, epochs) for each in servers)
        self._write("".join(chain.from_iterable(zip(*lines, strict=True))))

    def close(self) -> None:
        if self._intervals:
            self._write_intervals(self._intervals.finish())

    def _add_columns(self, names: Sequence[str]) -> None:
        if len(self._extra_columns) < _MOST_EXTRA_COLUMNS:
            self._extra_columns.update(dict.fromkeys(names))

    def _open(self) -> None:
        usual: tuple[str, ...] = SECOND_COLUMNS
        if self._form == "text":
            usual = (*TEXT_SECOND_COLUMNS, *(["server"] if self._has_names else []))
        if self._form != "jsonl":
            usual += tuple(self._extra_columns)
        self._columns = self._fields or usual
        self._write(Table(self._form, self._columns, _TEXT_WIDTHS).header())

    def _write_intervals(self, intervals: Iterable[Second]) -> None:
        lines: list[str] = []
        for server, epoch, figures in intervals:
            columns = {name: (value,) for name, value in figures.items()}
            undated = self._formatted(server, columns, 1)
            lines += _with_times(undated, [iso_second(epoch, self._zone)], [str(epoch)])
        if lines:
            self._write("".join(lines))

    def _undated(self, seconds: Seconds) -> Iterator[str]:
        columns = {**seconds.columns, **seconds.series}
        lines = self._formatted(seconds.server, columns, len(seconds.epochs))
        if len(lines) == len(seconds.span):
            return iter(lines)
        filled = dict(zip(seconds.epochs, lines, strict=True))
        return chain.from_iterable(
            map(filled.get, span, repeat(self._blank(seconds.server, zeros)))
            for span, zeros in seconds.stretches
        )

    def _blank(self, server: str, zeros: Sequence[str]) -> str:
        return self._formatted(server, dict.fromkeys(zeros, (0,)), 1)[0]

    def _formatted(self, server: str, columns: Columns, count: int) -> list[str]:
        """A column that is the same in all rows, as most are, becomes part of the template."""
        template, varying = "", []
        for name in self._columns:
            cells = self._cells(name, columns.get(name, ()), server)
            lead, place = self._place_for(name)
            if len(cells) > 1:
                varying.append(cells)
            template += lead + (place if len(cells) > 1 else (place % cells[0]).replace("%", "%%"))
        template = template[1:]
        if self._form == "jsonl":
            optional = [] if self._fields else list(filter(_is_optional, columns))
            for name in optional:  # only the seconds that have them
                key, cells = json.dumps(name), _numbers(columns[name])
                varying.append([f",{key}:{each}" if each != "nan" else "" for each in cells])
            template = "{" + template + "%s" * len(optional) + "}"
        lines = (
            list(map(template.__mod__, zip(*varying, strict=True)))
            if varying
            else [template % ()] * count
        )
        return list(
            map(add, map(str.rstrip, lines) if self._form == "text" else lines, repeat("\n"))
        )

    def _place_for(self, name: str) -> tuple[str, str]:
        """What comes before a cell, and the cell's place in a template."""
        if self._form == "jsonl":
            return f",{json.dumps(name)}:".replace("%", "%%"), '"%s"' if name == "time" else "%s"
        if self._form == "csv" or name in ("time", "epoch"):
            return "," if self._form == "csv" else " ", "%s"
        width = _TEXT_WIDTHS.get(name, 0)
        return " ", f"%{'-' * (width < 0)}{max(abs(width), len(name))}s"

    def _cells(self, name: str, values: Sequence[float], server: str) -> list[str]:
        """One alone if they are all the same."""
        unknown = _UNKNOWN[self._form]
        if name in ("time", "epoch"):
            return [_TIME if name == "time" else _EPOCH]
        if name == "server":
            return [cell_text(self._form, server) if server else unknown]
        if not values:
            return ["1" if name == "seconds" else unknown]
        if values.count(values[0]) == len(values):
            values = values[:1]
        if name.endswith("_bytes") and name in METRICS:
            return _numbers(values, 0, unknown)
        if self._form == "text" and name in HOST_FIELDS:
            shorter = "{:.2f}" if name.endswith("_ms") else "{:.1f}"
            return [shorter.format(round(each, 3)) if each == each else unknown for each in values]
        return _numbers(values, 3, unknown)


def _is_optional(name: str) -> bool:
    """Only the name of a CSV input's column has a dot."""
    return name in OPTIONAL_FIELDS or name == "seconds" or "." in name


def _with_times(lines: Iterable[str], times: Sequence[str], epochs: Sequence[str]) -> Iterator[str]:
    timed = map(str.replace, lines, repeat(_TIME), times, repeat(1))
    return map(str.replace, timed, repeat(_EPOCH), epochs, repeat(1))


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
