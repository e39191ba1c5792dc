"""Running lagscope as a user does, from the lab's own environment."""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from lab.processes import Command, LabError, Process, run, running, stop, wait_until_ready

LAGSCOPE = Path(sys.executable).with_name("lagscope")
RECORDING = "recording"
NOBODYS_RECORDING = "recording-as-nobody"
_AS_NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--reset-env")

Row = dict[str, Any]


class Outlier(NamedTuple):
    start: float
    end: float
    size_ms: float
    cause: str
    confidence: str
    row: Row

    @property
    def is_shift(self) -> bool:
        return self.row.get("sign") == "shift"


def ask(*arguments: str | Path) -> list[Row]:
    return _rows(run([LAGSCOPE, *arguments, "--output", "jsonl"]))


def _rows(text: str) -> list[Row]:
    *complete, _ = text.split("\n")
    return [json.loads(line) for line in complete]


def summary(run_folder: Path) -> Row:
    return ask("summary", run_folder / RECORDING)[0]


def outliers(run_folder: Path, recorded: str = RECORDING) -> list[Outlier]:
    return [
        Outlier(
            datetime.fromisoformat(row["start"]).timestamp(),
            datetime.fromisoformat(row["end"]).timestamp(),
            max(row["peak_ms"] or 0, row["stall_ms"] or 0),
            row["cause"],
            row["confidence"],
            row,
        )
        for row in ask("outliers", run_folder / recorded)
    ]


def record_command(logs: Command, run_folder: Path) -> Command:
    return [LAGSCOPE, "record", *logs, "--dir", run_folder / RECORDING]


def recording(
    logs: Command, run_folder: Path, wrapper: Command = ()
) -> AbstractContextManager[Process]:
    """`lagscope record`, from the moment it has stored something until the block ends."""
    command = [*wrapper, *record_command(logs, run_folder)]
    return _recording(command, run_folder / RECORDING, run_folder / "lagscope.err")


@contextmanager
def recordings(
    logs: Command, run_folder: Path, wrapper: Command, lagscope_for_nobody: Path | None
) -> Iterator[None]:
    """As `recording`, and a second one as an ordinary user if given a lagscope that it can run."""
    with recording(logs, run_folder, wrapper), ExitStack() as second:
        if lagscope_for_nobody:
            (folder := run_folder / NOBODYS_RECORDING).mkdir()
            shutil.chown(folder, "nobody")
            command = [*wrapper, *_AS_NOBODY, lagscope_for_nobody, "record", *logs, "--dir", folder]
            second.enter_context(_recording(command, folder, run_folder / "lagscope-as-nobody.err"))
        yield


@contextmanager
def _recording(command: Command, folder: Path, errors: Path) -> Iterator[Process]:
    def has_stored() -> bool:
        return any(path.stat().st_size for path in folder.glob("*"))

    with running(command, errors) as process:
        wait_until_ready(process, has_stored, errors)
        yield process
        _end(process, errors)


@dataclass(frozen=True)
class Watch:
    output: Path

    def seconds(self) -> list[Row]:
        return _rows(self.output.read_text())

    def count(self) -> int:
        """Every result read so far, whether on time or late."""
        return sum((second["ops"] or 0) + (second["late"] or 0) for second in self.seconds())


@contextmanager
def watching(logs: Command, run_folder: Path) -> Iterator[Watch]:
    """Piped `lagscope watch`, from its first printed second until the block ends."""
    watch, errors = Watch(run_folder / "seconds.jsonl"), run_folder / "lagscope.err"
    command: Command = [LAGSCOPE, "watch", *logs, "--output", "jsonl"]
    with running(command, watch.output, errors=errors) as process:
        wait_until_ready(process, watch.seconds, errors)
        yield watch
        _end(process, errors)


def _end(process: Process, errors: Path) -> None:
    early = process.poll() is not None
    if (status := stop(process)) or early:
        how = "by itself" if early else "on SIGTERM"
        raise LabError(f"lagscope ended {how} with {status}:\n{errors.read_text()[-2000:]}")
