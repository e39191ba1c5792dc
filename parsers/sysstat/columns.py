"""What sysstat's columns mean, under every name they have had."""

import re
from collections.abc import Mapping

# What a row is about. Rows of the whole host have no such column.
CPU, DISK, LINK, HOST = "CPU", "DEV", "IFACE", ""
ALL_CPUS = "all"
_KB = 1024
_SECTOR = 512

_READINGS: Mapping[str, Mapping[str, tuple[str, int]]] = {
    CPU: {"nice": ("nice_pct", 1), "iowait": ("iowait_pct", 1), "steal": ("steal_pct", 1)},
    DISK: {
        "tps": ("iops", 1),
        "rd_sec": ("read_bytes", _SECTOR),
        "wr_sec": ("write_bytes", _SECTOR),
        "rkB": ("read_bytes", _KB),
        "wkB": ("write_bytes", _KB),
        "avgqu-sz": ("queue", 1),
        "aqu-sz": ("queue", 1),
        "await": ("await_ms", 1),
        "util": ("util_pct", 1),
    },
    LINK: {
        "rxbyt": ("rx_bytes", 1),
        "txbyt": ("tx_bytes", 1),
        "rxkB": ("rx_bytes", _KB),
        "txkB": ("tx_bytes", _KB),
        "ifutil": ("util_pct", 1),
    },
    HOST: {
        "runq-sz": ("runnable", 1),
        "blocked": ("blocked", 1),
        "cswch": ("context_switches", 1),
        "scpu": ("cpu_pressure_pct", 1),
        "sio": ("io_pressure_pct", 1),
        "smem": ("memory_pressure_pct", 1),
        "kbavail": ("memory_available_bytes", _KB),
        "avail": ("memory_available_bytes", _KB),
        "majflt": ("major_faults", 1),
        "pgscand": ("direct_reclaim_pages", 1),
        "pswpin": ("swap_in_pages", 1),
        "pswpout": ("swap_out_pages", 1),
        "retrans": ("tcp_retransmits", 1),
        "retrseg": ("tcp_retransmits", 1),
        "tps": ("disk_iops", 1),
        "bread": ("disk_read_bytes", _SECTOR),
        "bwrtn": ("disk_write_bytes", _SECTOR),
    },
}


def plain_name(column: str) -> str:
    """`%util` and `util-percent` are `util`; `rkB/s` is `rkB`."""
    return column.removeprefix("%").removesuffix("/s").removesuffix("-percent")


def cpu_name(label: str) -> str:
    """A core's number, or `all`, which sar translates and `sadf -d` writes as -1."""
    return ALL_CPUS if label.strip().isalpha() or int(label) == -1 else str(int(label))


def readings_of(subject: str, values: Mapping[str, float]) -> dict[str, float]:
    """One row's readings, from its columns under their plain names."""
    readings = {
        name: values[column] * scale
        for column, (name, scale) in _READINGS.get(subject, {}).items()
        if column in values
    }
    if subject == CPU:
        if "idle" not in values or not any(values.values()):  # an offline core is all zeros
            return {}
        readings["cpu_pct"] = max(round(100 - values["idle"] - values.get("iowait", 0), 2), 0)
    elif subject == DISK:
        if not readings.get("iops"):
            readings.pop("await_ms", None)
        if "util_pct" in readings:
            readings["util_pct"] = min(readings["util_pct"], 100)
    elif subject == LINK:
        if not readings.get("util_pct"):  # also what sysstat writes when the speed is unknown
            readings.pop("util_pct", None)
        if "rxdrop" in values:
            readings["drops"] = values["rxdrop"] + values.get("txdrop", 0)
    return readings


def is_link_name(name: str) -> bool:
    return bool(re.match(r"lo$|e(?:th|n|m)|wl|bond|team|ib|br|veth|docker|virbr|tun|tap|ifb", name))
