"""The report of `lagscope doctor`: what was found, what is missing, and what would add it."""

import platform
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lagscope import __version__
from lagscope.model.text import counted, duration_text, printable
from lagscope.outputs.terms import terms_for
from lagscope.parsers.access import format_names
from lagscope.sources.checkup import HostCheck, LogCheck
from lagscope.sources.discovery import Discovery
from lagscope.sources.host.devices import SerialPort
from lagscope.sources.host.signals import Signal

_LABEL_WIDTH = 9
_WIDEST_KEY = 38
_LONGEST_QUOTE = 160
_LONGEST_EXAMPLE = 600
_KINDS = {
    "access": "access log",
    "gc": "GC log",
    "events": "error log",
    "series": "time series",
    "host": "host counters",
}


class Findings(NamedTuple):
    kernel: str
    discovery: Discovery | None  # None, like `ports`, where only the named logs were looked at
    logs: Sequence[LogCheck]
    failures: Sequence[str]
    host: HostCheck
    ports: Sequence[SerialPort] | None


class _Row(NamedTuple):
    """Without a label, a heading within its section."""

    label: str
    text: str
    is_verbatim: bool = False  # to be copied, so never wrapped


def doctor_report(findings: Findings, width: int = 100) -> str:
    sections: list[tuple[str, Iterable[_Row]]] = [
        ("Installation", _installation(findings.kernel)),
        *([("Servers", _servers(findings.discovery))] if findings.discovery else []),
        ("Logs", _logs(findings.logs, findings.failures)),
        (f"Signals of this {findings.host.source.title}", _signals(findings.host)),
        *_settings(findings.host),
        *([("Weather station", _ports(findings.ports))] if findings.ports is not None else []),
    ]
    return "\n".join(_section(title, list(rows), width) for title, rows in sections)


def _section(title: str, rows: list[_Row], width: int) -> str:
    column = max([_LABEL_WIDTH, *(len(r.label) for r in rows if len(r.label) <= _WIDEST_KEY)])
    lines, indent = [printable(title)], "  "
    for label, text, is_verbatim in rows:
        if not label:
            lines.append(f"  {printable(text)}")
            indent = "    "
            continue
        if is_verbatim:
            lines.append(f"{indent}{label:{column}}  {printable(text)}")
            continue
        lines += textwrap.wrap(
            printable(text) or "-",
            width,
            initial_indent=f"{indent}{printable(label):{column}}  ",
            subsequent_indent=indent + " " * (column + 2),
            break_long_words=False,  # paths and flags must survive copying
            break_on_hyphens=False,
        )
    return "\n".join(lines) + "\n"


def _rows(label: str, texts: Iterable[str]) -> list[_Row]:
    return [_Row(label, text) for text in texts if text]


def _installation(kernel: str) -> Iterator[_Row]:
    yield _Row("version", f"lagscope {__version__} on Python {platform.python_version()}")
    if kernel == "native":
        yield _Row("scanner", "native")
    else:
        remedy = "install the wheel, or reinstall with cargo on the PATH; unset LAGSCOPE_PORTABLE"
        yield _Row("scanner", f"portable, the slower path: {remedy}")


def _servers(discovery: Discovery) -> Iterator[_Row]:
    yield from _rows("unseen", discovery.blind_spots)
    if not discovery.servers:
        seen = "can be seen" if discovery.blind_spots else "is running"
        yield _Row("none", f"No directory or web server that lagscope knows {seen}.")
    for server in discovery.servers:
        yield _Row("", f"{server.name}: {server.title}, pid {server.pid}")
        yield from _rows("access", server.access_logs)
        yield from _rows("gc", server.gc_logs)
        yield from _rows("errors", server.error_logs)
        yield from _rows("to do", server.remarks)


def _logs(logs: Sequence[LogCheck], failures: Sequence[str]) -> Iterator[_Row]:
    yield from _rows("not read", failures)
    if not logs and not failures:
        yield _Row("none", "Name a log to have it checked: lagscope doctor /path/to/access.log")
    for log in logs:
        source = log.source
        yield _Row("", source.path or source.origin.source)
        option = f" (--format {source.format})" if source.kind == "access" and source.format else ""
        kind = _KINDS.get(source.kind, "unknown")
        title = source.title if source.title.endswith(kind) else f"{source.title}, {kind}"
        yield _Row("format", title + option)
        yield from _contents(log)
        yield from _rows("clock", [source.anchor])
        yield from _rows("assumed", source.assumptions)
        yield from _rows("warning", [source.waiting, *log.warnings])
        yield from _rows("to do", source.advice)
        yield from _how_it_is_read(log)


def _how_it_is_read(log: LogCheck) -> Iterator[_Row]:
    if log.example:
        yield _Row("example", log.example[:_LONGEST_EXAMPLE], is_verbatim=True)
    width = max(map(len, log.fields), default=0)
    for name, value in log.fields.items():
        yield _Row(" ", f"{name:{width}}  {value[:_LONGEST_QUOTE]}", is_verbatim=True)
    if log.source.declaration and log.source.format in format_names():
        yield _Row("inferred", "To correct it, edit these lines in a file for --format FILE.toml:")
        yield from (
            _Row(" ", line, is_verbatim=True) for line in log.source.declaration.splitlines()
        )


def _contents(log: LogCheck) -> Iterator[_Row]:
    source = log.source
    part = "" if log.whole else " in the part that was read"
    if source.kind == "access":
        request, time, _ = terms_for(source.protocol)
        yield _Row("read", counted(log.operations, request) + part)
        step_ms = source.etime_step_ms
        etime = f"no {time}" if step_ms is None else f"{time} in steps of {_step_text(step_ms)}"
        moment = "start" if source.stamps_start else "end"
        stamps = f"stamps in steps of {_step_text(source.stamp_step_s * 1000)}, at the {moment}"
        yield _Row("timing", f"{etime}; {stamps} of each {request}")
        if source.buffer_s >= 1:
            yield _Row("buffered", f"a line may reach the file {source.buffer_s:g} s late")
    elif source.kind == "gc" and source.stops != "none":
        records = "safepoint" if source.stops == "safepoint" else "GC"
        yield _Row("read", f"{counted(log.stops, 'stop')}{part}, from {records} records")
    if log.unread_lines:
        example = log.unread_example[:_LONGEST_QUOTE]
        yield _Row("unread", f"{counted(log.unread_lines, 'line')}, such as: {example}")


def _step_text(ms: float) -> str:
    if ms < 1:
        return f"{ms * 1e6:g} ns" if ms < 1e-3 else f"{ms * 1e3:g} us"
    return "1 s" if ms == 1000 else duration_text(ms)


def _signals(host: HostCheck) -> Iterator[_Row]:
    yield from _rows("note", host.source.assumptions)
    yield from _availability(host.signals)
    for server in host.servers:
        process = f"{server.process.name}, pid {server.process.pid}" if server.process else ""
        yield _Row("", ": ".join(filter(None, (server.name or "the server", process))))
        yield from _availability(server.signals)


def _availability(signals: Sequence[Signal]) -> Iterator[_Row]:
    yield from _rows("ok", (signal.name for signal in signals if not signal.missing))
    yield from _rows("missing", (f"{s.name}: {s.missing}" for s in signals if s.missing))


def _settings(host: HostCheck) -> Iterator[tuple[str, Iterable[_Row]]]:
    """What all servers share is given once."""
    first, *others = (server.settings.values for server in host.servers)
    shared = {k: v for k, v in first.items() if all(each.get(k) == v for each in others)}
    warnings = dict.fromkeys(text for server in host.servers for text in server.settings.warnings)
    yield "Settings", [*_values(shared), *_rows("warning", warnings)]
    for server in host.servers:
        if own := {k: v for k, v in server.settings.values.items() if k not in shared}:
            yield f"Settings of {server.name}", _values(own)


def _values(values: Mapping[str, str]) -> list[_Row]:
    """Keys with the same first word stay together, in the order that those first came."""
    topics = list(dict.fromkeys(key.partition(".")[0] for key in values))
    keys = sorted(values, key=lambda key: (topics.index(key.partition(".")[0]), key))
    return [_Row(key, values[key]) for key in keys]


def _ports(ports: Sequence[SerialPort]) -> Iterator[_Row]:
    if not ports:
        yield _Row("none", "No USB serial port is plugged in.")
    for port in ports:
        described = " ".join(filter(None, (port.path, f"({port.usb_id})", port.product)))
        if port.may_be_station:
            yield _Row("likely", f"{described}: try --station {port.path}")
        else:
            yield _Row("other", described)
