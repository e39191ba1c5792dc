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
        help=f"what to group by: {', '.join(get_args(GroupKey))}; several with commas, or all "
        "(default: shape, the request without its values)",
    )
    parser.add_argument(
        "--sort",
        type=lambda text: _SORT_SYNONYMS.get(text) or text.removesuffix("_ms"),
        choices=SORT_FIELDS,
        default="total",
        help="the column to sort by, largest first (default: total)",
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
        "--by",
        type=values.group_key,
        choices=get_args(GroupKey),
        metavar="KEY",
        help="list which shapes of request changed, or which values of another key of top",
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
        "T is like 2026-03-05T09:00, 09:00, or -10m for before the end of the input",
    )
    group.add_argument("--from", dest="since", metavar="T", help="the first second, included")
    group.add_argument("--to", dest="until", metavar="T", help="the end, not included")


def threshold(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--threshold",
        type=values.milliseconds,
        metavar="MS",
        help="a request that takes this long is an outlier (default: learnt for each shape)",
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
        help="only matching requests: status=5xx, path=/api/*, op=SEARCH, 'time>1s'",
    )
    parser.add_argument(
        "--shape",
        action="append",
        metavar="PATTERN",
        help="count these paths as one shape of request: /shop/*/reviews; may be repeated",
    )
    parser.add_argument(
        "--settle",
        type=values.duration,
        metavar="D",
        help="how long to wait for a second's log lines before it is final (default: when "
        "following, as long as the server buffers them and at least 2s; otherwise 120s)",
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
    group = parser.add_argument_group(
        "if a log is not read correctly (lagscope doctor shows how it is read)"
    )
    add = group.add_argument
    add("--format", metavar="NAME", help="the log's format: a name, or a file that declares it")
    add("--log-format", metavar="STRING", help="the format string from the server's configuration")
    add("--etime-unit", choices=ETIME_UNITS, help="the unit of its response times")
    add("--stamp", choices=STAMP_MARKS, help="which end of a request its timestamps mark")
    add("--year", type=values.year, metavar="N", help="the year, for timestamps without one")
    add("--log-tz", type=values.zone, metavar="ZONE", help="the zone, for timestamps without one")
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
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(),
        metavar="FILE",
        help="the zip file to write, or a directory for it (default: the current one)",
    )


def record_behind(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--record", dest="record_dir", type=Path, metavar="DIR", help="also keep a recording in DIR"
    )


def record_directory(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--dir", dest="record_dir", type=Path, required=True, metavar="DIR", help="where to record"
    )


def unattended(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("unattended use").add_argument
    add(
        "--max-size", type=values.size, metavar="SIZE", help="the most disk space for the recording"
    )
    add("--max-age", type=values.duration, metavar="D", help="delete what was recorded longer ago")
    add(
        "--dump-over",
        type=values.milliseconds,
        metavar="MS",
        help="write a dump after each outlier that took at least this long",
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
        help="as --on-outlier, but once an outlier has gone on for 5 s, not at its end",
    )
    add("--metrics", metavar="[ADDRESS:]PORT", help="serve Prometheus metrics (default: loopback)")
    add("--station", metavar="PORT", help="drive the lights and dials of a USB Bit Whacker board")
    add("--station-map", type=Path, metavar="FILE", help="which figure goes to which pins")


def warm_up(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--warm-up",
        type=values.duration,
        metavar="D",
        help="how much of the start of a run to leave out (default: found from the run)",
    )
