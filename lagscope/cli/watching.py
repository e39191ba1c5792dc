"""What `watch` and `record` have in common."""

import signal
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence

from lagscope.cli.gadgets import gadget_sinks
from lagscope.cli.inputs import pids_of
from lagscope.cli.recording import recording_sinks
from lagscope.cli.replaying import plan_of
from lagscope.cli.streams import Outbox
from lagscope.collector.live import LiveSession, Watch
from lagscope.collector.sink import Sink
from lagscope.model.errors import UsageError
from lagscope.model.inputs import STANDARD_INPUT, Input
from lagscope.outputs.notices import Notices

_SCREEN_BACKFILL_S = 900


def open_watch(
    args: Namespace, inputs: Sequence[Input], sinks: Iterable[Sink] = (), *, screen: bool = False
) -> LiveSession:
    if any(each.path == STANDARD_INPUT for each in inputs) and sys.stdin.isatty():
        raise UsageError("- stands for a pipe, but standard input is a terminal: pipe a log in")
    default_backfill_s = _SCREEN_BACKFILL_S if screen else 0
    recording, resume = recording_sinks(args, inputs, lambda: session, screen=screen)
    watch = Watch(
        inputs,
        pids=pids_of(args, inputs),
        backfill_s=default_backfill_s if args.backfill is None else args.backfill,
        duration_s=args.duration,
        loopback=args.loopback,
        resume=resume,
    )
    plan = plan_of(args)._replace(charts=screen, outliers=screen)
    gadgets = gadget_sinks(args, lambda text: session.monitor.warn(text))
    session: LiveSession = LiveSession(watch, plan, [*recording, *gadgets, *sinks])
    return session


def run_watch(session: LiveSession, outbox: Outbox, remarks: Iterable[str]) -> None:
    """Until the input ends, the reader goes away or a signal comes. Nothing read is left out."""
    session.monitor.sinks.append(Notices(outbox.notice))
    for remark in remarks:
        session.monitor.warn(remark)
    outbox.on_failure = session.request_stop

    def stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends it at once
        session.request_stop()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, stop)
    try:
        session.run()
    finally:
        outbox.flush()
