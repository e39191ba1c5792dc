import sys
from argparse import Namespace
from collections.abc import Sequence

from lagscope.cli.replaying import open_replay, run_replay
from lagscope.cli.streams import say, write_data
from lagscope.collector.snapshot import Snapshot
from lagscope.model.outliers import Outlier
from lagscope.outputs.rows import OUTLIER_COLUMNS, outlier_row
from lagscope.outputs.tables import whole_table
from lagscope.outputs.verdict import verdict_text

# Only the last has spaces in it, so awk can read the others.
_TEXT_COLUMNS = (
    "start",
    "end",
    "peak_ms",
    "stall_ms",
    "slow_ops",
    "operation",
    "client",
    "cause",
    "confidence",
)
_TERMINAL_COLUMNS = ("start", "peak_ms", "stall_ms", "slow_ops", "cause", "confidence")


def run(args: Namespace) -> int:
    session = open_replay(args, outliers=True)
    run_replay(session)
    outliers = session.snapshot.outliers()
    if args.output in ("csv", "jsonl"):
        rows = [outlier_row(each, args.tz) for each in outliers]
        write_data(whole_table(args.output, OUTLIER_COLUMNS, rows))
    elif args.explain:
        write_data("\n".join(verdict_text(each, args.tz) for each in outliers))
    else:
        _write_text(outliers, args)
    if not outliers:
        _say_why_none(session.snapshot)
    return 0


def _say_why_none(snapshot: Snapshot) -> None:
    kinds = {each.source.kind for server in snapshot.servers() for each in snapshot.sources(server)}
    remedy = "--threshold MS lowers the bar" if "access" in kinds else "add the access log"
    say(f"no outliers; {remedy}")


def _write_text(outliers: Sequence[Outlier], args: Namespace) -> None:
    for_a_person = args.output is None and sys.stdout.isatty()
    columns = [*(_TERMINAL_COLUMNS if for_a_person else _TEXT_COLUMNS), "why"]
    if any(each.server for each in outliers):
        columns.insert(-1, "server")
    write_data(whole_table("text", columns, [outlier_row(each, args.tz) for each in outliers]))
    if for_a_person and outliers:
        say("--explain gives the evidence")
