"""sysstat's binary `sa` files, which only its own `sadf` can read."""

import os
from functools import partial
from io import BytesIO

from lagscope.model.errors import UnusableInput
from lagscope.sources.logs.compression import CutOff
from lagscope.sources.logs.file import LogFile

_MAGIC = (b"\x96\xd5", b"\xd5\x96")
_REPORTS = ("-u ALL -P ALL", "-d -p", "-n DEV,EDEV,ETCP", "-q ALL", "-r", "-B", "-W", "-w")
_OLDER_REPORTS = {"-q ALL": "-q", "-n DEV,EDEV,ETCP": "-n DEV"}


def is_sysstat_binary(file: LogFile) -> bool:
    return file.head.startswith(_MAGIC)


def exported(file: LogFile) -> LogFile:
    """The same counters as text."""
    import shutil
    from tempfile import NamedTemporaryFile

    if not (sadf := shutil.which("sadf")):
        raise UnusableInput(
            f"{file.path}: a binary sysstat file, and sadf is not installed; "
            "install sysstat, or run `sadf -d FILE -- -A` on the server and name its output"
        )
    with NamedTemporaryFile(prefix="lagscope-") as plain:  # the file itself may be compressed
        try:
            plain.writelines(file.blocks())
        except CutOff as error:
            raise UnusableInput(f"{file.path}: {error}; fetch it again") from None
        plain.flush()
        text = b"".join(_report(sadf, plain.name, report) for report in _REPORTS)
    if not text:
        raise UnusableInput(
            f"{file.path}: this sadf finds no samples in it, perhaps because another version of "
            "sysstat wrote it; run `sadf -d FILE -- -A` on the server and name its output"
        )
    return LogFile(partial(BytesIO, text), file.context, len(text))


def _report(sadf: str, path: str, report: str) -> bytes:
    """One at a time, because sadf refuses all if the file lacks one."""
    import subprocess

    command = [sadf, "-d", path, "--", *report.split()]
    environment = {**os.environ, "LC_ALL": "C"}
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=environment)
    if done.returncode and not done.stdout and report in _OLDER_REPORTS:
        return _report(sadf, path, _OLDER_REPORTS[report])
    return done.stdout
