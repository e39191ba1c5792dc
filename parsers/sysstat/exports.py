"""What every form of sysstat's output shares, and the two that `sadf` exports."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC
from functools import lru_cache

from lagscope.model.observations import Note, Observation, Source
from lagscope.parsers.plain import PlainParser, text_lines
from lagscope.parsers.protocol import MAX_LINE_BYTES, LogContext
from lagscope.parsers.sysstat.columns import CPU, DISK, HOST, LINK, plain_name
from lagscope.parsers.sysstat.devices import numbers_of
from lagscope.parsers.sysstat.rows import Group, groups_of, rows_of
from lagscope.parsers.sysstat.table import MOST_COLUMNS, MOST_SAMPLES, MOST_VALUES, Table
from lagscope.parsers.written_dates import read_date

_HEADER = "# hostname;interval;timestamp;"
_LONGEST_INTERVAL_S = 86_400
_FINE_INTERVAL_S = 10
_LONGEST_HOST_NAME = 255
_OPTIONS = {CPU: "-u", DISK: "-d", LINK: "-n DEV"}
_JSON_SUBJECTS = {"cpu": CPU, "disk-device": DISK, "iface": LINK}
_JSON_PRESSURES = {"psi-cpu": "scpu", "psi-io": "sio", "psi-mem": "smem"}
_JSON_DEPTH = 4


class Export(PlainParser):
    def __init__(self, context: LogContext) -> None:
        super().__init__(context, Source(context.origin, "host", "", "sysstat", context.path))
        self._table = Table()
        self._restarts: set[int] = set()
        self._other_host = ""
        self._time = lru_cache(maxsize=1)(self._read_time)

    def _read_time(self, stamp: str, utc: bool = False) -> int | None:
        options = self._context.options
        if re.fullmatch(r"\d{9,10}", stamp := stamp.strip(), re.ASCII):
            return round(int(stamp) + options.shift_s)
        written = read_date(stamp, UTC if utc else options.log_tz)
        if not written or written.day_first is None:
            return None
        if not (utc or written.has_zone):
            self._saw_no_zone()
        return round(written.day_first + options.shift_s)

    def _is_this_host(self, name: str) -> bool:
        name = name[:_LONGEST_HOST_NAME]
        if not self.source.host:
            self.source = self.source._replace(host=name)
        elif name != self.source.host and not self._other_host:
            self._other_host = name
            self._warn(
                f"only the counters of {self.source.host} are read, not those of "
                f"{self._other_host}: export each host to a file of its own"
            )
        return name == self.source.host

    def _note_restart(self, time: int) -> None:
        if len(self._restarts) < MOST_SAMPLES:
            self._restarts.add(time)

    def drain(self, everything: bool = True) -> list[Observation]:
        return self._news()

    def finish(self) -> list[Observation]:
        origin = self._context.origin
        samples = list(self._table.samples(origin, self._context.options.loopback))
        if samples:
            self._describe(Counter(sample.interval_s for sample in samples).most_common(1)[0][0])
            self.clock = samples[-1].epoch + samples[-1].interval_s
        if self._table.overflowed:
            self._warn(
                f"an export is read up to {MOST_SAMPLES:,} samples, {MOST_COLUMNS:,} counters and "
                f"{MOST_VALUES:,} values, and this one has more: cut it with sadf -s and -e"
            )
        self._notes += [
            Note(origin, "restart", "the host was restarted", time)
            for time in sorted(self._restarts)
        ]
        self._restarts.clear()
        return [*self._news(), *samples]

    def _describe(self, interval: int) -> None:
        advice = []
        if missing := [flag for about, flag in _OPTIONS.items() if not self._table.items(about)]:
            advice.append(f"it lacks sar's {' '.join(missing)}: export with sadf -d FILE -- -A -p")
        if interval > _FINE_INTERVAL_S:
            advice.append(
                f"averages over {interval} s hide short saturation: collect with sar -o FILE 1"
            )
        if any(map(numbers_of, self._table.items(DISK))):
            self._assume("disks and volumes are told apart by device number; sar's -p names them")
        self.source = self.source._replace(title=f"sysstat, {interval} s", advice=tuple(advice))

    def time_of(self, line: bytes) -> float | None:
        """None: an export is not in the order of time, and a row needs its header."""
        return None


class TextExport(Export):
    def __init__(self, context: LogContext) -> None:
        super().__init__(context)
        self._groups: list[Group] = []

    def feed(self, lines: bytes | memoryview, arrived: float | None = None) -> None:
        for line in text_lines(lines):
            if line.startswith(_HEADER):
                self._groups = groups_of(line.removeprefix(_HEADER).rstrip("; ").split(";"))
            elif line.strip() and not line.startswith("#"):
                try:
                    self._row(line)
                except ValueError:
                    self._could_not_read(line)

    def _row(self, line: str) -> None:
        host, interval, stamp, *cells = line.rstrip().split(";")
        if (end := self._time(stamp)) is None or not cells:
            raise ValueError(line)
        if not self._is_this_host(host):
            return
        if cells[0].startswith("LINUX-RESTART"):
            self._note_restart(end)
        elif 0 < int(interval) <= _LONGEST_INTERVAL_S:
            for row in list(rows_of(self._groups, cells)):
                self._table.add(end, int(interval), *row)


class JsonExport(Export):
    """Read sample by sample, so that a cut-off file loses only its last one."""

    def __init__(self, context: LogContext) -> None:
        super().__init__(context)
        self._begins = re.compile(r'"(?:timestamp|boot|nodename)"\s*:').finditer
        self._pieces: list[str] = []
        self._length = 0
        self._wanted = True

    def feed(self, lines: bytes | memoryview, arrived: float | None = None) -> None:
        text, position = str(lines, "utf-8", "replace"), 0
        for found in self._begins(text):
            self._keep(text[position : found.start()])
            self._close_record()
            position = found.start()
        self._keep(text[position:])

    def _keep(self, piece: str) -> None:
        self._length += len(piece)
        if self._length < 16 * MAX_LINE_BYTES:
            self._pieces.append(piece)

    def finish(self) -> list[Observation]:
        self._close_record()
        return super().finish()

    def _close_record(self) -> None:
        from json import JSONDecoder

        text, self._pieces, self._length = "".join(self._pieces), [], 0
        if host := re.match(r'"nodename"\s*:\s*"([^"]*)"', text):
            self._wanted = self._is_this_host(host[1])
        elif self._wanted and text.startswith(('"timestamp"', '"boot"')):
            # Older releases write the locale's decimal comma, even here.
            text = re.sub(r'(": -?\d+),(\d)', r"\1.\2", text)
            try:
                self._record(JSONDecoder().raw_decode("{" + text)[0])
            except (ValueError, RecursionError):
                self._could_not_read(" ".join(text[:200].split()))

    def _record(self, record: dict[str, object]) -> None:
        stamp = record.pop("timestamp", None) or record.get("boot")
        if not isinstance(stamp, dict):
            raise ValueError(stamp)
        utc = bool(stamp.get("utc")) or stamp.get("tz") == "UTC"
        if (end := self._time(f"{stamp.get('date', '')} {stamp.get('time', '')}", utc)) is None:
            raise ValueError(stamp)
        interval = stamp.get("interval")
        if "boot" in record:
            self._note_restart(end)
        elif isinstance(interval, int) and 0 < interval <= _LONGEST_INTERVAL_S:
            for row in _json_rows("", record, _JSON_DEPTH):
                self._table.add(end, interval, *row)


def _json_rows(name: str, node: object, depth: int) -> Iterator[tuple[str, str, dict[str, float]]]:
    if depth < 0 or name == "net-nfs":
        return
    if isinstance(node, list):
        for child in node:
            yield from _json_rows(name, child, depth - 1)
    elif isinstance(node, dict):
        values = {
            plain_name(column): float(value)
            for column, value in node.items()
            if isinstance(value, int | float) and abs(value) < 1e18
        }
        if name in _JSON_PRESSURES and "some_avg" in values:
            values = {_JSON_PRESSURES[name]: values["some_avg"]}
        key = next((key for key in _JSON_SUBJECTS if key in node), None)
        yield (_JSON_SUBJECTS[key], str(node[key]), values) if key else (HOST, "", values)
        for child_name, child in node.items():
            if isinstance(child, list | dict):
                yield from _json_rows(child_name, child, depth - 1)
