"""What `sar` prints, as in the `sarNN` files of a sosreport.

A banner gives the date. Each activity is then a table of its own, whose header bears the time at
which its first interval began, and each row the time at which its interval ended.
"""

import re
from datetime import UTC, datetime

from lagscope.model.errors import UnusableInput
from lagscope.parsers.plain import text_lines
from lagscope.parsers.protocol import LogContext
from lagscope.parsers.sysstat.columns import DISK, LINK
from lagscope.parsers.sysstat.exports import Export
from lagscope.parsers.sysstat.rows import Group, groups_of, rows_of
from lagscope.parsers.written_dates import read_date

_BANNER = re.compile(r"Linux \S+ \(([^)\s]*)\)\s+(\d{1,4}\D ?\d\d?\D ?\d{1,4})")
_ROW = re.compile(
    r"\s*(\d\d?)[:.時时시] ?(\d\d)[:.分분] ?(\d\d)[秒초]?(?:\s([AP]M))?"
    r"(?:\s(?:[A-Z]{2,4}T|UTC|MSK|WIB|[+-]\d{2,4})(?= ))?\s+(\S.*)"
)
_HEADINGS = re.compile(r"(?!.*\bPID\b).*(?:%idle|\w/s\s+\w+/s|kbmemfree|runq-sz)")
_FIGURE = re.compile(r"-?\d+(?:[.,]\d+)?[%kMGTPB]?")
_KB_IN = {"B": 2**-10, "k": 1, "M": 2**10, "G": 2**20, "T": 2**30, "P": 2**40}  # with --human
_DAY_S = 86_400
_NEAR_FILE_TIME_S = 2 * _DAY_S
_CLOCK_CHANGE_S = 2 * 3600  # a longer step back is midnight


def detect_report(sample: bytes, context: LogContext) -> "SarReport | None":
    """Raises `UnusableInput` if its date has been cut off."""
    lines = text_lines(sample) if re.search(rb"%idle|/s |kbmemfree|runq-sz", sample) else []
    rows = [row[5] for row in map(_ROW.match, lines) if row]
    if not any(map(_HEADINGS.match, rows)):
        return None
    if any(map(_BANNER.match, lines)):
        return SarReport(context, has_commas=any(re.search(r"\d,\d", row) for row in rows))
    if sample.startswith(context.head[:100]) and 2 * len(rows) > len(lines):
        raise UnusableInput(
            f"{context.path}: this is sar's output without its date; keep its first line, "
            "which begins with Linux"
        )
    return None


class SarReport(Export):
    def __init__(self, context: LogContext, has_commas: bool) -> None:
        """Where decimals follow a comma, dates have the day first."""
        super().__init__(context)
        self._has_commas = has_commas
        self._midnight: int | None = None  # this and all times below count the wall clock as UTC
        self._opened: int | None = None
        self._header: list[str] = []
        self._groups: list[Group] = []
        self._start = self._end = 0

    def feed(self, lines: bytes | memoryview, arrived: float | None = None) -> None:
        for line in text_lines(lines):
            if banner := _BANNER.match(line):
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
        written = read_date(re.sub(r"[^\d./]+", "-", text) + " 00:00", UTC)
        if not written:
            return None
        day_first, month_first = written.day_first, written.month_first
        if day_first and month_first and day_first != month_first:
            age_s = self._context.modified - day_first
            if self._has_commas or -_DAY_S <= age_s < _NEAR_FILE_TIME_S:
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
                figures = list(map(_plain, self._name_first(cells)))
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


def _plain(cell: str) -> str:
    """A figure without the unit that --human adds."""
    if cell[-1] in _KB_IN and _FIGURE.fullmatch(cell):
        return f"{float(cell[:-1].replace(',', '.')) * _KB_IN[cell[-1]]:.2f}"
    return cell.removesuffix("%")
