import sys
from argparse import Namespace

from lagscope.cli.replaying import open_replay, run_replay
from lagscope.cli.streams import write_data
from lagscope.outputs.summary import Summary
from lagscope.outputs.tables import Row, text_cell, whole_table


def run(args: Namespace) -> int:
    session = open_replay(args)
    summary = Summary(session.monitor.plan.window)
    session.monitor.sinks.append(summary)
    run_replay(session)
    rows = summary.rows(args.tz)
    if args.output is None and sys.stdout.isatty():
        write_data("\n".join(map(_listing, rows)))
    else:
        write_data(whole_table(args.output or "text", list(rows[0]), rows))
    return 0


def _listing(row: Row) -> str:
    width = max(map(len, row))
    return "".join(f"{name:{width}}  {text_cell(value)}\n" for name, value in row.items())
