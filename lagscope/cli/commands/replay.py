import sys
from argparse import Namespace
from collections.abc import Sequence

from lagscope.cli.printing import lines_of_seconds
from lagscope.cli.replaying import open_replay, run_replay
from lagscope.cli.screen import show, wants_screen
from lagscope.cli.streams import write_data


def run(args: Namespace, remarks: Sequence[str] = ()) -> int:
    if wants_screen(args):
        show(open_replay(args, outliers=True, charts=True), args, remarks)
    else:
        lines = lines_of_seconds(args, write_data)
        run_replay(open_replay(args, [lines]), args.tz, shows_progress=not sys.stdout.isatty())
    return 0
