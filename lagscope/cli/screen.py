"""Chooses between the screen and printed lines, and starts the screen."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from lagscope.collector.session import Session
from lagscope.model.errors import UsageError


def wants_screen(args: Namespace) -> bool:
    wants_lines = bool(args.fields or args.interval)
    if args.output != "tui":
        return args.output is None and not wants_lines and sys.stdout.isatty()
    if wants_lines:
        raise UsageError("--fields and --interval are for printed lines: leave out --output tui")
    if not sys.stderr.isatty():
        raise UsageError("--output tui needs a terminal: over SSH, connect with ssh -t")
    return True


def show(session: Session, args: Namespace, remarks: Sequence[str] = ()) -> None:
    from lagscope.tui.launch import run_screen
    from lagscope.tui.options import ScreenOptions

    options = ScreenOptions(
        zone=args.tz,
        dump_dir=args.dump_dir,
        redact=args.redact,
        ascii=args.ascii,
        theme=args.theme,
        speed=getattr(args, "speed", None),
        demo=args.command == "demo",
        where_text=" ".join(args.where or ()),
        remarks=tuple(remarks),
    )
    run_screen(session, options)
