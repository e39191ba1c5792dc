"""Running lagscope as a user does, from the lab's own environment."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from lab.processes import Command, LabError, Process, run, running, stop, wait_until_ready

LAGSCOPE = Path(sys.executable).with_name("lagscope")
RECORDING = "recording"

Row = dict[str, Any]


class Outlier(NamedTuple):
    start: float
    end: float
    size_ms: float
    cause: str
    confidence: str
    row: Row


def ask(*arguments: str | Path) -> list[Row]:
    return _rows(run([LAGSCOPE, *arguments, "--output", "jsonl"]))


def _rows(text: str) -> list[Row]:
    *complete, _ = text.split("\n")
    return [json.loads(line) for line in complete]


def summary(run_folder: Path) -> Row:
    return ask("summary", run_folder / RECORDING)[0]


def outliers(run_folder: Path) -> list[Outlier]:
    return [
        Outlier(
            datetime.fromisoformat(row["start"]).timestamp(),
            datetime.fromisoformat(row["end"]).timestamp(),
            max(row["peak_ms"] or 0, row["stall_ms"] or 0),
            row["cause"],
            row["confidence"],
            row,
        )
        for row in ask("outliers", run_folder / RECORDING)
    ]


def record_command(logs: Command, run_folder: Path) -> Command:
    return [LAGSCOPE, "record", *logs, "--dir", run_folder / RECORDING]


@contextmanager
def recording(logs: Command, run_folder: Path, wrapper: Command = ()) -> Iterator[Process]:
    """`lagscope record`, from the moment it has stored something until the block ends."""
    errors = run_folder / "lagscope.err"

    def has_stored() -> bool:
        return any(path.stat().st_size for path in (run_folder / RECORDING).glob("*"))

    with running([*wrapper, *record_command(logs, run_folder)], errors) as process:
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
