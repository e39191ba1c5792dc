"""A line per second or interval. The columns' names and order are promises: only add at the end."""

import json
from array import array
from collections.abc import Callable, Iterable, Sequence
from datetime import tzinfo
from itertools import chain
from typing import Any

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
from lagscope.outputs.number_rows import Numbers, Part, number_texts, rows_text
from lagscope.outputs.tables import Table, TableFormat, cell_text
from lagscope.outputs.times import iso_second, iso_seconds
from lagscope.parsers.access.totals import as_array

TEXT_SECOND_COLUMNS = ("time", "epoch", *LOG_FIELDS, *HOST_FIELDS, *LATE_FIELDS)
SECOND_COLUMNS = (*TEXT_SECOND_COLUMNS, "server", *TUNING_FIELDS)
SECOND_FIELDS = tuple(dict.fromkeys((*SECOND_COLUMNS, "seconds", *METRICS)))  # for --fields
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
        if self.skips_blank_seconds:
            self._write_filled(servers)
            return
        span = servers[0].span
        times = iso_seconds(span, self._zone)
        lines = [self._lines(each, times) for each in servers]
        in_turn = chain.from_iterable(zip(*lines, strict=True)) if lines[1:] else lines[0]
        self._write("".join(in_turn))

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
            lines += self._formatted(server, columns, [epoch], [iso_second(epoch, self._zone)])
        if lines:
            self._write("".join(lines))

    def _write_filled(self, servers: Sequence[Seconds]) -> None:
        lines: list[str] = []
        for each in servers:
            columns, times = {**each.columns, **each.series}, iso_seconds(each.epochs, self._zone)
            lines += self._formatted(each.server, columns, each.epochs, times)
        if len(servers) > 1:
            epochs = chain.from_iterable(each.epochs for each in servers)
            lines = [line for _, line in sorted(zip(epochs, lines, strict=True))]
        self._write("".join(lines))

    def _lines(self, seconds: Seconds, times: list[str]) -> list[str]:
        server, start = seconds.server, seconds.span.start
        columns, epochs = {**seconds.columns, **seconds.series}, seconds.epochs
        if len(epochs) == len(times):
            return self._formatted(server, columns, epochs, times)
        lines: list[str] = []
        for span, zeros in seconds.stretches:
            of_span = times[span.start - start : span.stop - start]
            lines += self._formatted(server, dict.fromkeys(zeros, (0,)), span, of_span)
        rows = self._formatted(server, columns, epochs, [times[each - start] for each in epochs])
        for epoch, row in zip(epochs, rows, strict=True):
            lines[epoch - start] = row
        return lines

    def _formatted(
        self, server: str, columns: Columns, epochs: Sequence[int], times: list[str]
    ) -> list[str]:
        form, parts = self._form, list[Part]()
        for name in self._columns:
            separator = ("," if form != "text" else " ") if parts else "{" * (form == "jsonl")
            parts.append(separator + f"{json.dumps(name)}:" * (form == "jsonl"))
            if name == "time":
                parts += ['"', times, '"'] if form == "jsonl" else [times]
            elif name == "epoch":
                parts.append(Numbers(_as_numbers(epochs), 0, ""))
            else:
                parts.append(self._cells(name, columns.get(name, ()), server))
        if form == "jsonl":
            for name in filter(_is_optional, () if self._fields else columns):
                key, cells = json.dumps(name), number_texts(columns[name], "")
                parts.append([each and f",{key}:{each}" for each in cells])  # only where known
            parts.append("}")
        elif form == "text" and isinstance(parts[-1], str):
            parts[-1] = parts[-1].rstrip()
        return rows_text([*parts, "\n"], len(epochs))

    def _cells(self, name: str, values: Sequence[float], server: str) -> Part:
        unknown = _UNKNOWN[self._form]
        width = max(_TEXT_WIDTHS.get(name, 0), len(name)) if self._form == "text" else 0
        if name == "server":
            return (cell_text(self._form, server) if server else unknown).ljust(width)
        if not values:
            return ("1" if name == "seconds" else unknown).rjust(width)
        if isinstance(values, list) and values.count(values[0]) == len(values):
            values = values[:1]
        if name.endswith("_bytes") and name in METRICS:
            values = [round(round(each, 3)) if each == each else each for each in values]
        elif self._form == "text" and name in HOST_FIELDS:
            shorter = "{:.2f}" if name.endswith("_ms") else "{:.1f}"
            texts = (shorter.format(round(each, 3)) if each == each else unknown for each in values)
            cells = [each.rjust(width) for each in texts]
            return cells if len(cells) > 1 else cells[0]
        if len(values) == 1:
            return number_texts(values, unknown)[0].rjust(width)
        return Numbers(as_array(values), width, unknown)


def _as_numbers(epochs: Sequence[int]) -> "array[Any]":
    """The bytes of an array of epochs since 1970 are those of counts, and are quickly copied."""
    if isinstance(epochs, array) and epochs and epochs[0] >= 0:
        return array("Q", epochs.tobytes())
    return array("d", epochs)


def _is_optional(name: str) -> bool:
    """Only the name of a CSV input's column has a dot."""
    return name in OPTIONAL_FIELDS or name == "seconds" or "." in name
