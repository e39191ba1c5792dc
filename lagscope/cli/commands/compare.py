import sys
from argparse import Namespace
from collections.abc import Sequence

from lagscope.analysis.comparison import compare
from lagscope.analysis.runs import Run
from lagscope.cli.inputs import inputs_of
from lagscope.cli.replaying import for_figures, run_options, run_replay
from lagscope.cli.streams import say, write_data
from lagscope.collector.replay import ReplaySession
from lagscope.collector.signals import signals
from lagscope.model.errors import UsageError
from lagscope.model.inputs import Input
from lagscope.model.observations import UNNAMED_SERVER
from lagscope.outputs.comparison import COMPARISON_COLUMNS, comparison_rows, comparison_text
from lagscope.outputs.summary import Runs
from lagscope.outputs.tables import whole_table


def run(args: Namespace) -> int:
    groups = _grouped(inputs_of(args))
    if len(groups) < 2:
        raise UsageError("compare needs two runs or more: lagscope compare BEFORE AFTER")
    runs = [_read(inputs, args) for inputs in groups if not signals.received]
    if len(runs) < 2:
        raise KeyboardInterrupt  # there is nothing to compare the first run with
    comparisons = compare(runs, args.warm_up)
    if args.output in (None, "text"):
        ascii_only = not (sys.stdout.encoding or "").lower().startswith("utf")
        write_data("\n".join(comparison_text(each, ascii_only) for each in comparisons))
        return 0
    for warning in dict.fromkeys(text for each in comparisons for text in each.warnings):
        say(warning)
    rows = [row for each in comparisons for row in comparison_rows(each)]
    write_data(whole_table(args.output, COMPARISON_COLUMNS, rows))
    return 0


def _grouped(inputs: Sequence[Input]) -> list[list[Input]]:
    """Each argument is a run, except that those with the same NAME= are one together."""
    groups: dict[str | int, list[Input]] = {}
    for position, each in enumerate(inputs):
        groups.setdefault(each.server or position, []).append(each)
    return list(groups.values())


def _read(inputs: Sequence[Input], args: Namespace) -> Run:
    label = inputs[0].server or inputs[0].path
    runs = Runs(label, keeps_etimes=True)
    unnamed = [each._replace(server=UNNAMED_SERVER) for each in inputs]
    options = run_options(args)
    run_replay(ReplaySession(for_figures(unnamed, options), options, [runs]))
    busiest = max(runs.by_server, key=lambda name: _operations(runs.of(name)), default="")
    if len(runs.by_server) > 1:
        notice = f"{label} holds several servers; the busiest, {busiest or 'unnamed'}, is compared"
        say(notice)
    return runs.of(busiest)


def _operations(run: Run) -> float:
    return sum(run.known("ops", range(len(run)))) * run.step_s
