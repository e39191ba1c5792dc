from argparse import Namespace

from lagscope.cli.inputs import inputs_of
from lagscope.cli.replaying import run_options
from lagscope.cli.spooling import rereadable
from lagscope.cli.streams import say
from lagscope.cli.window import window_of
from lagscope.collector.replay import ReplaySession
from lagscope.model.text import bytes_text
from lagscope.outputs.dump import write_dump


def run(args: Namespace) -> int:
    inputs = rereadable(inputs_of(args))
    session = ReplaySession(
        inputs, run_options(args, inputs)._replace(window=window_of(args, inputs))
    )
    dump = write_dump(session, session.options.window, args.out, redact=args.redact, zone=args.tz)
    for sentence in (*dump.notes, f"wrote {dump.path} ({bytes_text(dump.size_bytes)})"):
        say(sentence)
    return 0
