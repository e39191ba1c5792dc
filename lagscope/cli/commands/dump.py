import signal
import sys
from argparse import Namespace

from lagscope.cli.inputs import inputs_of
from lagscope.cli.replaying import plan_of, rereadable
from lagscope.cli.streams import write_notice
from lagscope.cli.window import window_of
from lagscope.collector.replay import ReplaySession
from lagscope.model.text import bytes_text, printable
from lagscope.outputs.dump import write_dump


def run(args: Namespace) -> int:
    inputs = rereadable(inputs_of(args))
    session = ReplaySession(inputs, plan_of(args)._replace(window=window_of(args, inputs)))
    window = session.monitor.plan.window
    # Leaving by an exception lets the unfinished file be removed.
    earlier = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        dump = write_dump(session, window, args.out, redact=args.redact, zone=args.tz)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    for sentence in (*dump.notes, f"wrote {dump.path} ({bytes_text(dump.size_bytes)})"):
        write_notice(f"lagscope: {printable(sentence)}\n")
    return 0
