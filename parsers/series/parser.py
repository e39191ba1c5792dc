"""Rows in, one sample for each second out."""

import re
from collections.abc import Callable
from itertools import pairwise

from lagscope.model.errors import UnusableInput
from lagscope.model.observations import Observation, SeriesSample, Source
from lagscope.parsers.plain import PlainParser, text_lines
from lagscope.parsers.protocol import LogContext
from lagscope.parsers.series.cells import read_number, split_cells
from lagscope.parsers.series.layout import Layout, Rows, find_layout
from lagscope.parsers.written_dates import Written

MOST_COLUMNS = 32
MOST_UNSORTED_SECONDS = 100_000
_SAMPLE_ROWS = 300
_STATUS_COLUMN = r"(?i)(?:response|status|http)[ _]?(?:code|status)"
_LONGEST_SAMPLE_ROW = 20_000
_SECONDS_KEPT = 120  # for rows that come a little out of order
_NEAR_FILE_TIME_S = 7 * 86_400


def detect_series(sample: bytes, context: LogContext) -> "SeriesParser | None":
    """Raises `UnusableInput` if nothing tells the day from the month."""
    lines = text_lines(sample)
    layout = find_layout([line[:_LONGEST_SAMPLE_ROW] for line in lines[:_SAMPLE_ROWS]])
    if layout is None:
        return None
    rows = [*lines[:_SAMPLE_ROWS], *lines[_SAMPLE_ROWS:][-1:], *text_lines(context.tail)[-1:]]
    return SeriesParser(layout, [split_cells(row, layout.delimiter) for row in rows], context)


def _extreme_of(column: str) -> Callable[[float, float], float] | None:
    if found := re.search(r"(?i)(?<![a-z])(?:(min)(?:imum)?|max(?:imum)?|peak)(?![a-z])", column):
        return min if found[1] else max
    return None


class SeriesParser(PlainParser):
    """Rows of one second are averaged, except in columns named as a maximum or a minimum."""

    def __init__(self, layout: Layout, sample: list[list[str]], context: LogContext) -> None:
        super().__init__(context, Source(context.origin, "series", "", "CSV", context.path))
        self._layout = layout
        self._columns = layout.columns[:MOST_COLUMNS]
        self._rows = Rows(layout.delimiter)
        self._seconds: dict[int, dict[str, tuple[float, int]]] = {}
        self._ready: dict[int, SeriesSample] = {}
        self._changed: set[int] = set()
        self._latest: list[int] = []
        self._extremes = {name: pick for _, name in self._columns if (pick := _extreme_of(name))}
        dates = [(written, cells) for cells in sample if (written := self._written(cells))]
        self._month_first = self._order_of(dates)
        times = [time for written, _ in dates if (time := self._choose(written)) is not None]
        self._unsorted = not context.following and any(a > b for a, b in pairwise(times))
        self._state_assumptions()

    def _state_assumptions(self) -> None:
        layout = self._layout
        if cell := layout.doubtful_number:
            read = f"{cell} is read as {read_number(cell, layout.mark):g}"
            self._assume(f"{read}; if that is wrong, save the file without thousands marks")
        if any(re.fullmatch(_STATUS_COLUMN, name) for name in layout.header):
            self._warn(
                "it has a status column, but no requests were recognised in it, so it is shown as "
                "metrics; to count its rows, describe it in a file for --format FILE.toml"
            )
        if len(layout.columns) > MOST_COLUMNS:
            self._warn(
                f"only the first {MOST_COLUMNS} of its {len(layout.columns)} columns of numbers "
                "are read: remove the ones that are not needed"
            )

    def _written(self, cells: list[str]) -> Written | None:
        return self._layout.time_of(cells, self._context.options.log_tz)

    def _order_of(self, dates: list[tuple[Written, list[str]]]) -> bool | None:
        """Whether the month comes first; None while every date reads the same both ways."""
        for written, _ in dates:
            if written.day_first is None or written.month_first is None:
                return written.day_first is None
        doubtful = [cells for written, cells in dates if written.day_first != written.month_first]
        if not doubtful:
            return None
        day_first = [written.day_first or 0 for written, _ in dates]
        month_first = [written.month_first or 0 for written, _ in dates]
        text, modified = self._layout.time_text(doubtful[0]), self._context.modified
        spans = [max(times) - min(times) for times in (day_first, month_first)]
        near = [abs(modified - times[-1]) < _NEAR_FILE_TIME_S for times in (day_first, month_first)]
        if abs(spans[0] - spans[1]) > _NEAR_FILE_TIME_S:
            order, reason = spans[1] < spans[0], "the rows follow each other"
        elif near[0] != near[1]:
            order, reason = near[1], "it fits the file's own time"
        else:
            raise UnusableInput(
                f"{self._context.path}: {text!r} could begin with the day or with the month: "
                "save the dates like 2026-01-31 14:05:00"
            )
        self._assume(
            f"{text} is read with the {'month' if order else 'day'} first, as then {reason}"
        )
        return order

    def _choose(self, written: Written) -> float | None:
        time = written.month_first if self._month_first else written.day_first
        return None if time is None else time + self._context.options.shift_s

    def feed(self, lines: bytes | memoryview, arrived: float | None = None) -> None:
        for row in self._rows.take(text_lines(lines)):
            self._row(row)

    def _row(self, row: str) -> None:
        cells = split_cells(row, self._layout.delimiter)
        written = self._written(cells)
        if written and self._month_first is None and written.day_first != written.month_first:
            self._learn_order(written)
        time = self._choose(written) if written else None
        if written and time is not None:
            if not written.has_zone:
                self._saw_no_zone()
            self._add(int(time), self._values(row, cells))
        elif any(cells) and row not in self._layout.titles and not row.startswith("#"):
            self._could_not_read(row)

    def _learn_order(self, written: Written) -> None:
        """After 03/03, the next date is the one nearer in time."""
        last = self._latest[-1] if self._latest else self._context.modified
        day, month = (abs((time or 0) - last) for time in written[:2])
        self._month_first = month < day

    def _values(self, row: str, cells: list[str]) -> dict[str, float]:
        """A cell such as `n/a` is unknown. One that has digits but is no number is reported."""
        given = {name: cells[index] for index, name in self._columns if index < len(cells)}
        read = {name: read_number(cell, self._layout.mark) for name, cell in given.items()}
        if any(read[name] is None and re.match(r"[^#\d]*\d", given[name]) for name in given):
            self._could_not_read(row)
        return {name: value for name, value in read.items() if value is not None}

    def _add(self, epoch: int, values: dict[str, float]) -> None:
        sums = self._seconds.setdefault(epoch, {})
        for name, value in values.items():
            if name in self._extremes:
                sums[name] = self._extremes[name](value, sums.get(name, (value,))[0]), 1
            else:
                total, count = sums.get(name, (0, 0))
                sums[name] = total + value, count + 1
        self._changed.add(epoch)
        self._latest = [*self._latest[-1:], epoch]
        if len(self._seconds) > (MOST_UNSORTED_SECONDS if self._unsorted else _SECONDS_KEPT):
            self._unsorted = False
            oldest = next(iter(self._seconds))
            self._close(oldest)
            del self._seconds[oldest]

    def _close(self, epoch: int) -> None:
        if epoch in self._changed and (sums := self._seconds[epoch]):
            values = {name: total / count for name, (total, count) in sums.items()}
            self._ready[epoch] = SeriesSample(self._context.origin, epoch, values)
        self._changed.discard(epoch)

    def drain(self, everything: bool = True) -> list[Observation]:
        """A second that gains a row after it was handed out is handed out again, whole."""
        if self._unsorted:
            return self._news()
        filling = set() if everything else set(self._latest[-1:])
        for epoch in self._changed - filling:
            self._close(epoch)
        samples, self._ready = [self._ready[epoch] for epoch in sorted(self._ready)], {}
        self.clock = min(self._latest, default=None)
        return [*self._news(), *samples]

    def finish(self) -> list[Observation]:
        for row in self._rows.rest():
            self._row(row)
        self._unsorted = False
        return self.drain()

    def time_of(self, line: bytes) -> float | None:
        written = self._written(split_cells(line.decode(errors="replace"), self._layout.delimiter))
        return self._choose(written) if written else None
