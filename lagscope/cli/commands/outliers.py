from argparse import Namespace
from collections.abc import Sequence

from lagscope.cli.printing import is_for_people, width_for_people, write_rows
from lagscope.cli.replaying import open_replay, run_replay
from lagscope.cli.streams import say, write_data
from lagscope.collector.snapshot import Snapshot
from lagscope.model.outliers import Outlier
from lagscope.outputs.brief.outliers import outliers_text
from lagscope.outputs.rows import OUTLIER_COLUMNS, outlier_row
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


def run(args: Namespace) -> int:
    session = open_replay(args, outliers=True)
    run_replay(session, args.tz)
    outliers = session.snapshot.outliers()
    if args.explain and args.output not in ("csv", "jsonl") and not args.fields:
        width = width_for_people(args) if is_for_people(args) else None
        write_data("\n".join(verdict_text(each, args.tz, width) for each in outliers))
    elif is_for_people(args):
        on_terminal = args.output is None
        write_data(outliers_text(outliers, args.tz, width_for_people(args), on_terminal))
        if on_terminal and outliers:
            say("--explain gives the evidence, and what to do next")
    else:
        rows = [outlier_row(each, args.tz) for each in outliers]
        write_rows(args, _columns(outliers, args), rows)
    if not outliers:
        _say_why_none(session.snapshot, bool(args.where))
    return 0


def _say_why_none(snapshot: Snapshot, is_filtered: bool) -> None:
    kinds = {each.source.kind for server in snapshot.servers() for each in snapshot.sources(server)}
    if "access" in kinds and is_filtered:
        say("no outlier hit a request that meets --where; leave it out to list them all")
    elif "access" in kinds:
        say("no outliers; --threshold MS lists every request that took at least that long")
    else:
        say("no outliers; add the access log, which is where slow requests show")


def _columns(outliers: Sequence[Outlier], args: Namespace) -> Sequence[str]:
    if args.output in ("csv", "jsonl"):
        return OUTLIER_COLUMNS
    return [*_TEXT_COLUMNS, *["server"] * any(each.server for each in outliers), "why"]
