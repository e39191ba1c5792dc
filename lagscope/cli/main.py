"""The entry point, and the one place where errors become exit codes."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from lagscope import __version__
from lagscope.cli.grammar import parse
from lagscope.cli.streams import say
from lagscope.collector.signals import signals
from lagscope.model.errors import EXIT_UNUSABLE, LagscopeError
from lagscope.model.text import printable

# Observations are many and have no cycles. At the default of 700, Python's GC wastes time on them.
OBJECTS_BETWEEN_COLLECTIONS = 20_000
# The thread that feeds the native scanner needs Python often and briefly, and must not wait 5 ms.
_SWITCH_INTERVAL_S = 0.0002


def run() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    gc.disable()  # until the command is imported, as all of that stays
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    signals.install()
    _fill_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = main(sys.argv[1:])
    gc.freeze()  # or Python would search all that is left for cycles on its way out
    sys.exit(status)


def main(arguments: Sequence[str]) -> int:
    try:
        return _dispatch(arguments)
    except LagscopeError as error:
        return _fail(str(error))
    except BrokenPipeError:
        _discard_output()
        return 0
    except OSError as error:
        _discard_output()
        return _fail(f"{error.filename or 'cannot go on'}: {error.strerror or error}")
    except KeyboardInterrupt:
        return 128 + (signals.received or signal.SIGINT)


def _dispatch(arguments: Sequence[str]) -> int:
    args = parse(arguments)
    if args.command is None:
        from lagscope.parsers.access import kernel_name

        kernel = kernel_name()
        print(f"lagscope {__version__} ({kernel}{', the slower path' * (kernel == 'portable')})")
        return 0
    if getattr(args, "format", None) == "csv" and getattr(args, "output", "") is None:
        say("--format describes the input; to print CSV, use --output csv")
    command = import_module(f"lagscope.cli.commands.{args.command}")
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    status = int(command.run(args))
    return 128 + signals.received if signals.received and signals.cut_short else status


def _fill_closed_streams() -> None:
    """Reopen closed standard streams, or the first log opened would get one's descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))


def _fail(message: str) -> int:
    print(f"lagscope: {printable(message)}", file=sys.stderr)
    return EXIT_UNUSABLE


def _discard_output() -> None:
    """Point standard output at /dev/null, or Python's flush at exit would print a second error."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
