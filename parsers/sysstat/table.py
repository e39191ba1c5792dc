"""Gathers an export's rows by time, in packed arrays, and turns them into samples."""

from array import array
from collections.abc import Iterator, Mapping
from math import isnan, nan

from lagscope.model.observations import HostSample, Origin
from lagscope.model.readings import disk_totals, link_totals
from lagscope.parsers.sysstat.columns import ALL_CPUS, CPU, DISK, HOST, LINK, cpu_name, readings_of
from lagscope.parsers.sysstat.devices import counted_links, is_partition, physical_disks

MOST_SAMPLES = 100_000
MOST_COLUMNS = 8_192
MOST_VALUES = 20_000_000


class Table:
    def __init__(self) -> None:
        self.overflowed = False
        self._columns: dict[tuple[str, str, str], int] = {}
        self._rows: dict[tuple[int, int], array[float]] = {}
        self._values = 0

    def add(
        self, end: int, interval: int, subject: str, item: str, values: Mapping[str, float]
    ) -> None:
        """Raises ValueError for a processor that is neither a core nor all of them."""
        item = cpu_name(item) if subject == CPU else item
        readings = readings_of(subject, values)
        if subject == CPU and item != ALL_CPUS:
            readings = {name: readings[name] for name in readings.keys() & {"cpu_pct"}}
        if not readings:
            return
        if self._values >= MOST_VALUES or (
            len(self._rows) >= MOST_SAMPLES and (end, interval) not in self._rows
        ):
            self.overflowed = True
            return
        row = self._rows.setdefault((end, interval), array("d"))
        for name, value in readings.items():
            key = (subject, item, name)
            if key not in self._columns and len(self._columns) >= MOST_COLUMNS:
                self.overflowed = True
                continue
            index = self._columns.setdefault(key, len(self._columns))
            if (missing := index + 1 - len(row)) > 0:
                row.extend([nan] * missing)
                self._values += missing
            row[index] = value

    def items(self, subject: str) -> set[str]:
        return {item for about, item, _ in self._columns if about == subject}

    def samples(self, origin: Origin, loopback: bool) -> Iterator[HostSample]:
        """In the order of time. This empties the table."""
        devices = self.items(DISK)
        partitions = {name for name in devices if is_partition(name, devices)}
        physical, counted = physical_disks(devices), counted_links(self.items(LINK), loopback)
        for end, interval in sorted(self._rows, key=lambda span: span[0] - span[1]):
            read = self._unpack(self._rows.pop((end, interval)))
            disks = {name: disk for name, disk in read[DISK].items() if name not in partitions}
            links = {name: link for name, link in read[LINK].items() if loopback or name != "lo"}
            means = read[HOST].get("", {}) | read[CPU].pop(ALL_CPUS, {})
            numbered = sorted(read[CPU], key=lambda name: (len(name), name))
            cores = tuple(read[CPU][name]["cpu_pct"] for name in numbered)
            if cores:
                means["core_max_pct"] = max(cores)
            means |= disk_totals(disks, physical) | link_totals(links, counted)
            yield HostSample(origin, end - interval, interval, means, {}, disks, links, cores)

    def _unpack(self, row: "array[float]") -> dict[str, dict[str, dict[str, float]]]:
        read: dict[str, dict[str, dict[str, float]]] = {CPU: {}, DISK: {}, LINK: {}, HOST: {}}
        for (subject, item, name), value in zip(self._columns, row, strict=False):
            if not isnan(value):
                read[subject].setdefault(item, {})[name] = value
        return read
