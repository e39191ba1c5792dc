import sys
from argparse import Namespace

from lagscope.cli.replaying import open_replay, run_replay
from lagscope.cli.streams import write_data
from lagscope.outputs.summary import Runs, Summary, ceiling_fields
from lagscope.outputs.tables import Row, text_cell, whole_table


def run(args: Namespace) -> int:
    session = open_replay(args)
    summary, runs = Summary(session.options.window), Runs()
    session.engine.sinks += [summary, runs]
    run_replay(session)
    rows = summary.rows(args.tz)
    for row in rows:
        row.update(ceiling_fields(runs.of(str(row["server"] or "")), args.warm_up, args.tz))
    if args.output is None and sys.stdout.isatty():
        write_data("\n".join(map(_listing, rows)))
    else:
        write_data(whole_table(args.output or "text", list(rows[0]), rows))
    return 0


def _listing(row: Row) -> str:
    width = max(map(len, row))
    lines = []
    for name, value in row.items():
        for index, part in enumerate(value if isinstance(value, tuple) else [value]):
            lines.append(f"{'' if index else name:{width}}  {text_cell(part)}\n")
    return "".join(lines)
