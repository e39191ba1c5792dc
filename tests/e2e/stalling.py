import os
import termios
from contextlib import contextmanager, suppress


@contextmanager
def output_stopped(terminal_path):
    """The terminal takes nothing more, as on a dead link once its buffers are full."""
    descriptor = os.open(terminal_path, os.O_RDWR | os.O_NOCTTY)
    termios.tcflow(descriptor, termios.TCOOFF)
    try:
        yield
    finally:
        with suppress(termios.error):  # it may have been closed meanwhile
            termios.tcflow(descriptor, termios.TCOON)
        os.close(descriptor)
