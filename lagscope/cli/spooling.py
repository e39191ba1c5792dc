"""Copies pipes to files, for the commands that read their input more than once."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import STANDARD_INPUT, Input


def rereadable(inputs: Sequence[Input]) -> list[Input]:
    """Copy each pipe to a file, for options that need to know its end before it is read."""
    return [
        each._replace(path=_spooled(each.path)) if is_pipe(each.path) else each for each in inputs
    ]


def is_pipe(path: str) -> bool:
    with suppress(OSError):
        return path == STANDARD_INPUT or stat.S_ISFIFO(Path(path).stat().st_mode)
    return False


def _spooled(path: str) -> str:
    import atexit
    import shutil
    import tempfile

    try:
        folder = tempfile.mkdtemp(prefix="lagscope-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        copy = Path(folder, "piped")
        pipe = os.fdopen(os.dup(0), "rb") if path == STANDARD_INPUT else Path(path).open("rb")  # noqa: SIM115
        with pipe, copy.open("wb") as spool:
            shutil.copyfileobj(pipe, spool)
    except OSError as error:
        raise UnusableInput(
            f"{path}: cannot keep a copy of the pipe ({error.strerror}); set TMPDIR, or name a file"
        ) from None
    return str(copy)
