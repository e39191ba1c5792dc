from argparse import Namespace

from lagscope.cli.printing import lines_of_seconds
from lagscope.cli.screen import show, wants_screen
from lagscope.cli.streams import DataOutbox
from lagscope.cli.watching import logs_to_watch, open_watch, run_watch


def run(args: Namespace) -> int:
    screen = wants_screen(args)
    inputs, remarks = logs_to_watch(args)
    if screen:
        show(open_watch(args, inputs, screen=True), args, remarks)
    else:
        outbox = DataOutbox()
        lines = lines_of_seconds(args, outbox.write)
        run_watch(open_watch(args, inputs, [lines, outbox]), remarks)
    return 0
