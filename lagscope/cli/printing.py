"""What `--output`, `--fields` and `--interval` mean for each command."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence

from lagscope.cli.streams import write_data
from lagscope.collector.sink import Sink
from lagscope.outputs.brief.layout import BRIEF_WIDTH
from lagscope.outputs.brief.rows import rows_text
from lagscope.outputs.tables import Row, whole_table


def is_for_people(args: Namespace) -> bool:
    """Whether to print the command's own table for people."""
    is_brief = args.output == "brief" or (args.output is None and sys.stdout.isatty())
    return is_brief and not args.fields


def width_for_people(args: Namespace) -> int:
    return BRIEF_WIDTH if args.output else shutil.get_terminal_size().columns


def can_draw() -> bool:
    return (sys.stdout.encoding or "").lower().startswith("utf")


def write_rows(args: Namespace, columns: Sequence[str], rows: Sequence[Row]) -> None:
    """`columns` are those that are printed when no fields were chosen."""
    if args.fields:
        columns, rows = args.fields, [{name: row[name] for name in args.fields} for row in rows]
    if args.output == "brief":
        write_data(rows_text(columns, rows))
    else:
        write_data(whole_table(args.output or "text", columns, rows))


def lines_of_seconds(args: Namespace, write: Callable[[str], object]) -> Sink:
    from lagscope.outputs.brief.seconds import BriefLines
    from lagscope.outputs.lines import SecondLines

    fields, interval_s = args.fields or (), args.interval or 1
    if args.output == "brief" or is_for_people(args):
        return BriefLines(args.tz, write, fields, interval_s)
    return SecondLines(args.output or "text", args.tz, write, fields, interval_s)
