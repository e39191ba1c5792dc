from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lagscope.analysis.comparison import compare
from lagscope.analysis.runs import Run
from lagscope.analysis.top import Top
from lagscope.analysis.top_changes import KeyChange, key_changes
from lagscope.cli.commands.top import read_top
from lagscope.cli.inputs import inputs_of
from lagscope.cli.printing import can_draw, write_rows
from lagscope.cli.replaying import run_options, run_replay
from lagscope.cli.spooling import rereadable
from lagscope.cli.streams import say, write_data, write_notice
from lagscope.cli.window import depends_on_input, moment_of, window_of
from lagscope.collector.replay import ReplaySession
from lagscope.collector.signals import signals
from lagscope.collector.top import TopReading
from lagscope.model.errors import UnusableInput, UsageError
from lagscope.model.inputs import GroupKey, Input, Window
from lagscope.model.observations import UNNAMED_SERVER, Source
from lagscope.model.text import printable
from lagscope.outputs.brief.layout import BRIEF_WIDTH, fitted
from lagscope.outputs.comparison import COMPARISON_COLUMNS, comparison_rows, comparison_text
from lagscope.outputs.notices import Notices
from lagscope.outputs.summary import Runs
from lagscope.outputs.times import clock_text
from lagscope.outputs.top_changes import KEY_CHANGE_COLUMNS, key_change_row, key_changes_text


class _Side(NamedTuple):
    """What one run is read from."""

    label: str
    inputs: list[Input]
    window: Window


def run(args: Namespace) -> int:
    sides = _halves(args) if args.split else _runs(args)
    for_people = args.output in (None, "text", "brief") and not args.fields
    if not args.by:
        _compare_metrics(sides, args, for_people)
    elif for_people:
        for side, source, changes in _compare_keys(sides, args.by, Notices(write_notice)):
            heading = f"before  {printable(sides[0].label)}\nafter   {printable(side.label)}\n\n"
            _write_text(heading + key_changes_text(changes, args.by, source, args.limit), args)
    else:
        rows = [
            key_change_row(change, sides[0].label, side.label)
            for side, _, changes in _compare_keys(sides, args.by, Notices(write_notice))
            for change in changes[: args.limit or None]
        ]
        write_rows(args, KEY_CHANGE_COLUMNS, rows)
    return 0


def _write_text(text: str, args: Namespace) -> None:
    write_data(fitted(text, BRIEF_WIDTH) if args.output == "brief" else text)


def _runs(args: Namespace) -> list[_Side]:
    """Each argument is a run, except that those with the same NAME= are one together."""
    groups: dict[str | int, list[Input]] = {}
    given = inputs_of(args)
    for position, each in enumerate(rereadable(given) if depends_on_input(args) else given):
        is_named = each.server and not each.path.startswith(f"{each.server}:")  # not just its host
        run = each if is_named else each._replace(server=UNNAMED_SERVER)
        groups.setdefault(run.server or position, []).append(run)
    if len(groups) < 2:
        raise UsageError(
            "compare needs two runs or more: lagscope compare BEFORE AFTER, or LOG --split TIME"
        )
    return [
        _Side(
            inputs[0].server or inputs[0].path,
            [each._replace(server=UNNAMED_SERVER) for each in inputs],
            window_of(args, inputs),
        )
        for inputs in groups.values()
    ]


def _halves(args: Namespace) -> list[_Side]:
    inputs = rereadable(inputs_of(args))
    start, end = window_of(args, inputs)
    split = moment_of("--split", args.split, inputs, args.tz)
    if not start < split < end:
        raise UsageError(f"--split {args.split} must lie between --from and --to")
    when = clock_text(split, args.tz)
    return [
        _Side(f"until {when}", inputs, Window(start, split)),
        _Side(f"from {when}", inputs, Window(split, end)),
    ]


def _compare_metrics(sides: Sequence[_Side], args: Namespace, for_people: bool) -> None:
    runs = [_read(side, args) for side in sides if not signals.received]
    if len(runs) < 2:
        raise KeyboardInterrupt  # there is nothing to compare the first run with
    # A server that was already running has no warm-up, and the first seconds of a change count.
    comparisons = compare(runs, 0 if args.split and args.warm_up is None else args.warm_up)
    if args.split:  # where it was split says nothing about how long any work took
        [halves] = comparisons
        halves.rows[:] = [row for row in halves.rows if row.metric != "elapsed_s"]
    if not for_people:
        for warning in dict.fromkeys(text for each in comparisons for text in each.warnings):
            say(warning)
        rows = [row for each in comparisons for row in comparison_rows(each)]
        write_rows(args, COMPARISON_COLUMNS, rows)
        return
    width = BRIEF_WIDTH if args.output == "brief" else None
    texts = (comparison_text(each, not can_draw(), width) for each in comparisons)
    _write_text("\n".join(texts), args)
    if args.split and all(map(_operations, runs)) and not signals.received:
        [(_, source, changes)] = _compare_keys(sides, "shape", Notices(lambda _said_already: None))
        _write_text("\n" + key_changes_text(changes, "shape", source, args.limit), args)


def _read(side: _Side, args: Namespace) -> Run:
    runs = Runs(side.label, keeps_etimes=True)
    options = run_options(args, side.inputs)._replace(window=side.window)
    run_replay(ReplaySession(side.inputs, options, [runs]), args.tz)
    operations = {server: _operations(run) for server, run in runs.by_server.items()}
    return runs.of(_busiest(side, operations))


def _operations(run: Run) -> float:
    return sum(run.known("ops", range(len(run)))) * run.step_s


def _busiest(side: _Side, operations: Mapping[str, float]) -> str:
    busiest = max(operations, key=operations.__getitem__, default="")
    if len(operations) > 1:
        say(f"{side.label} holds several servers; the busiest, {busiest or 'unnamed'}, is compared")
    return busiest


def _compare_keys(
    sides: Sequence[_Side], by: GroupKey, notices: Notices
) -> list[tuple[_Side, Source, list[KeyChange]]]:
    """Each later run against the first."""
    tops: list[Top] = []
    step_ms = 0.0
    for side in sides:
        read_top(reading := TopReading(side.inputs, by, side.window), notices)
        if signals.received:
            raise KeyboardInterrupt
        operations = {
            name: sum(row.ops for row in top.rows()) for name, top in reading.tops.items()
        }
        if not any(operations.values()):
            raise UnusableInput(f"{side.label}: it has no operations; check the time and --tz")
        server = _busiest(side, operations)
        tops.append(reading.tops[server])
        source = reading.sources[server]
        step_ms = max(step_ms, source.etime_step_ms or 0)
    notices.close()
    later = zip(sides[1:], tops[1:], strict=True)
    return [(side, source, key_changes(tops[0], top, step_ms)) for side, top in later]
