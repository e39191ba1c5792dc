import signal
import subprocess
from argparse import Namespace
from collections.abc import Sequence

from lagscope.cli.finding import logs_to_watch
from lagscope.cli.inputs import inputs_of
from lagscope.cli.streams import Outbox
from lagscope.cli.watching import open_watch, run_watch
from lagscope.collector.live import LiveSession
from lagscope.model.errors import UsageError
from lagscope.outputs.notices import Notices


def run(args: Namespace) -> int:
    outbox = Outbox()
    if not args.program:
        inputs, remarks = logs_to_watch(args)
        run_watch(open_watch(args, inputs), outbox, remarks)
        return 0
    session = open_watch(args, inputs_of(args), [Notices(outbox.notice)])
    session.start()
    try:
        return _run_program(args.program, session)
    finally:
        session.stop()
        outbox.flush()
        if session.failure:
            raise session.failure


def _run_program(program: Sequence[str], session: LiveSession) -> int:
    """Its exit status, as a shell would give it."""
    session.ready.wait()
    try:
        child = subprocess.Popen(program)
    except OSError as error:
        raise UsageError(f"cannot run {program[0]}: {error.strerror}") from None
    # The terminal sends Ctrl+C to the program too, and the recording lasts until that has ended.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: child.send_signal(received))
    status = child.wait()
    session.linger()
    return status if status >= 0 else 128 - status
