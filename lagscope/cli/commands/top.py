from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence

from lagscope.cli.inputs import inputs_of
from lagscope.cli.options import SORT_FIELDS
from lagscope.cli.printing import can_draw, is_for_people, width_for_people, write_rows
from lagscope.cli.spooling import rereadable
from lagscope.cli.streams import Progress, say, write_data, write_notice
from lagscope.cli.window import depends_on_input, window_of
from lagscope.collector.signals import signals
from lagscope.collector.top import TopReading
from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import ALL_TIME, GroupKey, Input, Window
from lagscope.model.observations import Note, Observation
from lagscope.outputs.brief.layout import fitted
from lagscope.outputs.notices import Notices
from lagscope.outputs.terms import KEY_HEADINGS, key_heading, key_text, terms_for
from lagscope.outputs.top import (
    TOP_COLUMNS,
    heading_text,
    table_text,
    top_row,
)

_ROWS_OF_ONE_TABLE, _ROWS_OF_SEVERAL = 20, 10
# Only the last has spaces in it, so awk can read the others.
_TEXT_COLUMNS = TOP_COLUMNS[1 : TOP_COLUMNS.index("example")]

Readings = Mapping[GroupKey, TopReading]


def run(args: Namespace) -> int:
    inputs = inputs_of(args)
    if depends_on_input(args) or len(args.by) > 1 or args.by == ["all"]:
        inputs = rereadable(inputs)
    window = window_of(args, inputs)
    readings = _read(inputs, args.by, window)
    if not any(top.span for reading in readings.values() for top in reading.tops.values()):
        remedy = "check the date and --tz" if window != ALL_TIME else "check it with doctor"
        say(f"no operations were found; {'loosen --where' if args.where else remedy}")
    if is_for_people(args):
        write_data(fitted("\n".join(_for_people(readings, args)), width_for_people(args)))
    else:
        _write_rows(readings, args)
    return 0


def _read(inputs: Sequence[Input], keys: Sequence[str], window: Window) -> Readings:
    """`all` stands for each key that this input can give."""
    readings: dict[GroupKey, TopReading] = {}
    notices = Notices(write_notice)
    named = (by for key in keys for by in KEY_HEADINGS if key in (by, "all"))
    for by in dict.fromkeys(named):
        try:
            reading = TopReading(inputs, by, window)
        except UnusableInput:
            if by in keys or not readings:
                raise
            continue
        read_top(reading, notices, counts_unread=not readings)
        found = {key for top in reading.tops.values() for key in top.keys()}  # noqa: SIM118
        if found != {None} or by in keys:
            readings[by] = reading
        if found == {None} and by in keys:
            say(f"no operation has a {KEY_HEADINGS[by]} in this log; doctor shows what it gives")
        if signals.received:
            break
    notices.close()
    return readings


def read_top(reading: TopReading, notices: Notices, counts_unread: bool = True) -> None:
    """A signal ends it early. A second pass must not count the unread lines again."""
    progress = Progress()
    try:
        for batch in reading.batches():
            notices.observed([each for each in batch if counts_unread or not _is_unread(each)])
            progress.show(reading.progress)
    except KeyboardInterrupt:
        signals.cut_short = True
        say("interrupted: this covers only what had been read")
    finally:
        progress.clear()


def _is_unread(seen: Observation) -> bool:
    return isinstance(seen, Note) and seen.kind == "unread"


def _write_rows(readings: Readings, args: Namespace) -> None:
    rows = [
        top_row(row, by, server)
        for by, reading in readings.items()
        for server, top in reading.tops.items()
        for row in top.rows(SORT_FIELDS[args.sort])[: args.limit or None]
    ]
    varying = [name for name in ("server", "by") if len({row[name] for row in rows}) > 1]
    is_text = args.output in (None, "text")
    write_rows(args, [*_TEXT_COLUMNS, *varying, "key"] if is_text else TOP_COLUMNS, rows)


def _for_people(readings: Readings, args: Namespace) -> Iterator[str]:
    width, ascii_only = width_for_people(args), not can_draw()
    usual = _ROWS_OF_ONE_TABLE if len(readings) == 1 else _ROWS_OF_SEVERAL
    limit = usual if args.limit is None else args.limit or None
    first = next(iter(readings.values()))
    for server, source in first.sources.items():
        if not (span := first.tops[server].span):
            continue
        name = " on ".join(filter(None, (source.title or source.format, server)))
        request, order = terms_for(source.protocol).request, SORT_FIELDS[args.sort]
        yield heading_text(name, span, first.tops[server].rows(), request, args.tz)
        for by, reading in readings.items():
            if server in reading.tops and (rows := reading.tops[server].rows(order)):
                keys = [key_text(row.key, by, source) for row in rows[:limit]]
                heading = key_heading(by, source.protocol)
                yield table_text(rows, keys, heading, request, order, width, ascii_only)
