"""Every option, defined once. Help, the manual page and completion are derived from these."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import get_args

from lagscope.cli import values
from lagscope.model.inputs import GroupKey

TABLE_FORMATS = ("text", "csv", "jsonl", "brief")
ETIME_UNITS = ("s", "ms", "us", "ns")
STAMP_MARKS = ("start", "end")
SORT_FIELDS = {
    **{name: f"{name}_ms" for name in ("total", "avg", "p50", "p95", "p99", "peak")},
    **{name: name for name in ("ops", "errors", "key")},
}
# The headings of the table for people, and the names that other tools use.
_SORT_SYNONYMS = {
    "count": "ops",
    "mean": "avg",
    "median": "p50",
    "max": "peak",
    **dict.fromkeys(("sum", "share", "share_pct"), "total"),
}

DEMOS = {"ldap": "a directory server", "web": "nginx before Tomcat and PostgreSQL"}


def common(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--tz",
        type=values.zone,
        metavar="ZONE",
        help="the zone for showing and typing times (default: the local one)",
    )
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="default options (default: lagscope/config.toml in $XDG_CONFIG_HOME or ~/.config)",
    )


def table(parser: ArgumentParser) -> None:
    _output(parser, TABLE_FORMATS, "brief on a terminal, otherwise text")


def _output(parser: ArgumentParser, forms: tuple[str, ...], default: str) -> None:
    parser.add_argument(
        "--output",
        choices=forms,
        help=f"brief is for people, and fits 80 columns (default: {default})",
    )
    parser.add_argument(
        "--fields",
        type=values.names,
        metavar="A,B",
        help="print only these fields, in this order; --output csv shows their names",
    )


def ranking(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--by",
        type=values.group_keys,
        default=["shape"],
        metavar="KEY",
        help=f"{', '.join(get_args(GroupKey))}; several with commas, or all (default: shape)",
    )
    parser.add_argument(
        "--sort",
        type=lambda text: _SORT_SYNONYMS.get(text) or text.removesuffix("_ms"),
        choices=SORT_FIELDS,
        default="total",
        help="largest first (default: total)",
    )
    _limit(parser)


def _limit(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--limit",
        type=values.count,
        metavar="N",
        help="at most N rows, or 0 for all (default: a screenful for people, all for programs)",
    )


def comparing(parser: ArgumentParser) -> None:
    _output(parser, TABLE_FORMATS, "text")
    parser.add_argument(
        "--split", metavar="T", help="compare the time before T with the time from T on"
    )
    parser.add_argument(
        "--by", choices=get_args(GroupKey), help="list the shapes, or other keys, that changed"
    )
    _limit(parser)


def screen(parser: ArgumentParser) -> None:
    _output(parser, ("tui", *TABLE_FORMATS), "the screen on a terminal, otherwise text")
    parser.add_argument(
        "--interval",
        type=values.interval,
        metavar="D",
        help="print a line for each interval, such as 10s or 5m, instead of each second",
    )
    parser.add_argument(
        "--ascii",
        action=BooleanOptionalAction,
        default=False,
        help="draw with ASCII characters only",
    )
    parser.add_argument(
        "--theme",
        metavar="NAME",
        help="the screen's colours, such as nord or textual-light; default: the terminal's own",
    )


def incident(parser: ArgumentParser) -> None:
    parser.add_argument(
        "incident",
        nargs="?",
        choices=DEMOS,
        default="ldap",
        help="; ".join(f"{name}: {what}" for name, what in DEMOS.items()),
    )
    parser.usage = f"{parser.usage} [{'|'.join(DEMOS)}]"


def playing(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--speed",
        type=values.positive_number,
        metavar="X",
        help="on the screen, start playing at X times real time",
    )


def explaining(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--explain",
        action="store_true",
        help="print each verdict in full, with its evidence, instead of a table",
    )


def window(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "time window",
        "T is ISO 8601, a time of day (its latest occurrence), or a time before the end: -10m",
    )
    group.add_argument("--from", dest="since", metavar="T", help="the first second, included")
    group.add_argument("--to", dest="until", metavar="T", help="the end, not included")


def threshold(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--threshold",
        type=values.milliseconds,
        metavar="MS",
        help="outliers from this etime up (default: learnt from the log)",
    )
    parser.add_argument(
        "--expect",
        action="append",
        metavar="EXPR",
        help="requests that are never outliers, as in --where: path=/export/*; may be repeated",
    )


def reading(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--where",
        action="append",
        metavar="EXPR",
        help="only matching operations, such as op=SEARCH or client=10.0.0.7",
    )
    parser.add_argument(
        "--shape",
        action="append",
        metavar="PATTERN",
        help="count these paths as one kind of request: /shop/*/reviews; may be repeated",
    )
    parser.add_argument(
        "--settle",
        type=values.duration,
        metavar="D",
        help="how long a second waits for its lines (following: what the server buffers, "
        "at least 2s; replay: 120s)",
    )
    parser.add_argument(
        "--loopback",
        action=BooleanOptionalAction,
        default=False,
        help="count loopback traffic in the network totals",
    )
    add = parser.add_argument_group(
        "other hosts",
        "a log may be HOST:PATH, ssh://[USER@]HOST[:PORT]/PATH or [HOST:]journal:UNIT",
    ).add_argument
    add(
        "--shell",
        action="append",
        metavar="NAME=COMMAND",
        help="reach NAME:PATH through this command, not ssh: 'api=kubectl exec -i api-0 -- sh'",
    )
    add(
        "--pods",
        action="store_true",
        help="each pod or container in a stream is a server of its own, told by its line prefix",
    )
    group = parser.add_argument_group("what a log cannot say itself")
    add = group.add_argument
    add("--format", metavar="NAME", help="skip detection: a format's name, or a declaration file")
    add("--log-format", metavar="STRING", help="the server's format string, in --format's dialect")
    add("--etime-unit", choices=ETIME_UNITS, help="the unit of its response times")
    add("--stamp", choices=STAMP_MARKS, help="which end of an operation its stamps mark")
    add("--year", type=values.year, metavar="N", help="for stamps without one")
    add("--log-tz", type=values.zone, metavar="ZONE", help="for stamps without one")
    add("--jvm-start", metavar="T", help="when the JVM started, for a GC log with only uptime")
    add(
        "--for",
        dest="for_file",
        nargs=2,
        action="append",
        metavar=("FILE", "NAME=VALUE"),
        help="set one of these, or a clock shift, for one file alone: --for gc.log shift=-2h",
    )


def process(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--pid",
        action="append",
        metavar="[NAME=]N",
        help="the server's process (default: whoever has the log open for writing)",
    )
    parser.add_argument(
        "--port",
        action="append",
        metavar="[NAME=]N",
        help="a port that the server listens on (default: found from its process)",
    )


def following(parser: ArgumentParser) -> None:
    process(parser)
    parser.add_argument(
        "--stacks",
        action=BooleanOptionalAction,
        default=False,
        help="allow thread dumps of a JVM during an incident; each stops it briefly",
    )
    group = parser.add_argument_group("following")
    group.add_argument(
        "--backfill",
        type=values.duration,
        metavar="D",
        help="history to load first (default: 15m on the screen, otherwise 0s)",
    )
    group.add_argument("--duration", type=values.duration, metavar="D", help="stop after this long")
    group.add_argument("--no-host", action="store_true", help="sample nothing on this machine")


def redacting(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--redact",
        action=BooleanOptionalAction,
        default=False,
        help="in dumps, recordings and hooks, replace names, addresses and values with stand-ins",
    )


def dump_directory(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--dump-dir",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="where dumps go (default: the current directory)",
    )


def dump_file(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the zip to write")


def record_behind(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--record", dest="record_dir", type=Path, metavar="DIR", help="also keep everything in DIR"
    )


def record_directory(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--dir", dest="record_dir", type=Path, required=True, metavar="DIR", help="where to record"
    )


def unattended(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("unattended use").add_argument
    add("--max-size", type=values.size, metavar="SIZE", help="drop the oldest recordings past this")
    add("--max-age", type=values.duration, metavar="D", help="drop recordings older than this")
    add(
        "--dump-over",
        type=values.milliseconds,
        metavar="MS",
        help="write a dump after each outlier of at least this size",
    )
    add(
        "--dump-max-size",
        type=values.size,
        metavar="SIZE",
        help="remove the oldest of those dumps past this (default: keep all)",
    )
    add(
        "--on-outlier", metavar="COMMAND", help="run COMMAND with each outlier as JSON on its input"
    )
    add(
        "--on-start",
        metavar="COMMAND",
        help="the same, once an outlier has gone on for 5 s, without waiting for its end",
    )
    add("--metrics", metavar="[ADDRESS:]PORT", help="serve Prometheus metrics (default: loopback)")
    add("--station", metavar="PORT", help="drive a USB Bit Whacker on this serial port")
    add("--station-map", type=Path, metavar="FILE", help="which figure goes to which pins")


def warm_up(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--warm-up",
        type=values.duration,
        metavar="D",
        help="how much of the start of a run to leave out (default: found from the run)",
    )
