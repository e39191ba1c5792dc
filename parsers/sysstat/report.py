"""What `sar` prints, as in the `sarNN` files of a sosreport.

A banner gives the date. Each activity is then a table of its own, whose header bears the time at
which its first interval began, and each row the time at which its interval ended.
"""

import re
from datetime import UTC, datetime

from lagscope.parsers.plain import text_lines
from lagscope.parsers.protocol import LogContext
from lagscope.parsers.sysstat.columns import DISK, LINK
from lagscope.parsers.sysstat.exports import Export
from lagscope.parsers.sysstat.rows import Group, groups_of, rows_of
from lagscope.parsers.written_dates import read_date

BANNER = r"Linux \S+ \(([^)\s]*)\)\s+(\d[\d./-]{6,9})\s"

_ROW = re.compile(r"\s*(\d\d?):(\d\d):(\d\d)(?:\s([AP]M)|\s[A-Z]{3,4}(?= ))?\s+(\S.*)")
_FIGURE = re.compile(r"-?\d+[.,]\d+%?|\d+")
_DAY_S = 86_400
_NEAR_FILE_TIME_S = 2 * _DAY_S
_CLOCK_CHANGE_S = 2 * 3600  # a longer step back is midnight


class SarReport(Export):
    def __init__(self, context: LogContext) -> None:
        super().__init__(context)
        self._midnight: int | None = None  # this and all times below count the wall clock as UTC
        self._opened: int | None = None
        self._header: list[str] = []
        self._groups: list[Group] = []
        self._start = self._end = 0

    def feed(self, lines: bytes | memoryview, arrived: float | None = None) -> None:
        for line in text_lines(lines):
            if banner := re.match(BANNER, line):
                self._midnight = self._date(banner[2]) if self._is_this_host(banner[1]) else None
                self._opened, self._header = None, []
            elif row := _ROW.match(line):
                try:
                    self._row(row)
                except ValueError:
                    self._could_not_read(line)
            elif line.strip():  # the averages, in any language, end a table
                self._header = []

    def _date(self, text: str) -> int | None:
        written = read_date(f"{text} 00:00", UTC)
        if not written:
            return None
        day_first, month_first = written.day_first, written.month_first
        if day_first and month_first and day_first != month_first:
            if 0 <= self._context.modified - day_first + _DAY_S < _NEAR_FILE_TIME_S + _DAY_S:
                return int(day_first)
            self._assume(
                f"{text} is read with the month first; for a date that leaves no doubt, run "
                "sar with S_TIME_FORMAT=ISO"
            )
        return int(month_first or day_first or 0)

    def _row(self, row: re.Match[str]) -> None:
        if self._midnight is None:
            return
        hour, minute, second, half, rest = row.groups()
        hours = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
        of_day, cells = hours * 3600 + int(minute) * 60 + int(second), rest.split()
        if self._opened is None:
            self._opened = of_day
        in_file = self._midnight + of_day + _DAY_S * (of_day < self._opened)
        if cells[:2] == ["LINUX", "RESTART"]:
            self._note_restart(self._epoch(in_file))
            self._header = []
        elif not any(map(_FIGURE.fullmatch, cells)):
            if cells != self._header:  # otherwise it is only repeated, as on a new page
                self._header, self._start, self._end = cells, in_file, in_file
                self._groups = groups_of(self._name_first(cells))
        elif self._header:
            self._advance(of_day)
            if self._end > self._start and "INTR" not in self._header:
                figures = [cell.removesuffix("%") for cell in self._name_first(cells)]
                for each in list(rows_of(self._groups, figures)):
                    self._table.add(self._epoch(self._end), self._end - self._start, *each)

    def _name_first(self, cells: list[str]) -> list[str]:
        """With --pretty, the device's name is the last column."""
        return [cells[-1], *cells[:-1]] if self._header[-1] in (DISK, LINK) else cells

    def _advance(self, of_day: int) -> None:
        step = of_day - self._end % _DAY_S
        if step:
            self._start = self._end
            self._end += step + _DAY_S * (step < -_CLOCK_CHANGE_S)

    def _epoch(self, wall_clock: int) -> int:
        epoch = self._time(f"{datetime.fromtimestamp(wall_clock, UTC):%F %T}")
        if epoch is None:
            raise ValueError(wall_clock)
        return epoch
