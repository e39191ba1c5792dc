"""What the commands that read archives have in common."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from math import isfinite

from lagscope.cli.inputs import inputs_of
from lagscope.cli.spooling import is_pipe, rereadable
from lagscope.cli.streams import Progress, say, write_notice
from lagscope.cli.window import depends_on_input, window_of
from lagscope.collector.replay import ReplaySession
from lagscope.collector.server import RunOptions
from lagscope.collector.signals import signals
from lagscope.collector.sink import Sink
from lagscope.model.inputs import ALL_TIME, Input, Window
from lagscope.model.where import Where
from lagscope.outputs.notices import Notices
from lagscope.outputs.times import iso_second


def run_options(args: Namespace, inputs: Sequence[Input]) -> RunOptions:
    return RunOptions(
        threshold_ms=getattr(args, "threshold", None),
        filtered=bool(args.where),
        reads_twice=bool(args.where) and not any(is_pipe(each.path) for each in inputs),
        settle_s=args.settle,
        expected=tuple(map(Where, getattr(args, "expect", None) or ())),
    )


def open_replay(
    args: Namespace, sinks: Iterable[Sink] = (), *, outliers: bool = False, charts: bool = False
) -> ReplaySession:
    inputs = inputs_of(args)
    if depends_on_input(args) or (args.where and outliers and not charts):
        inputs = rereadable(inputs)
    options = run_options(args, inputs)._replace(
        window=window_of(args, inputs), outliers=outliers, charts=charts
    )
    return ReplaySession(inputs, options, sinks)


def run_replay(session: ReplaySession, zone: tzinfo | None, shows_progress: bool = True) -> None:
    """Run the replay, with notices and progress on standard error. A signal ends it early."""
    progress = Progress()
    session.engine.sinks.append(Notices(write_notice))
    if shows_progress:
        session.on_progress = progress.show
    try:
        with signals.calling(session.interrupt):
            session.run()
    finally:
        progress.clear()
    if signals.received:
        signals.cut_short = True
        say("interrupted: this covers only what had been read")
    elif session.engine.watermark.first is None:
        say(_why_empty(session.options.window, zone))


def _why_empty(window: Window, zone: tzinfo | None) -> str:
    if window == ALL_TIME:
        return "the input has no request, pause or sample with a time; try lagscope doctor on it"
    ends = zip(("from", "before"), window, strict=True)
    words = " and ".join(f"{word} {iso_second(at, zone)}" for word, at in ends if isfinite(at))
    return f"the input has nothing {words}: check the date and --tz"
