"""Where the lab keeps things: all of it under the checkout's `.lab/`."""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.processes import LabError

CHECKOUT = Path(__file__).resolve().parent.parent
HOME = CHECKOUT / ".lab"


def module_command(module: str) -> list[str]:
    """Runs one of the lab's modules, whatever the current folder is."""
    return ["env", f"PYTHONPATH={CHECKOUT}", sys.executable, "-m", module]


def new_run(name: str, parent: Path | None = None) -> Path:
    """An empty folder for what a run leaves behind."""
    folder = (parent or HOME / "runs").resolve() / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    if folder.exists():
        raise LabError(f"{folder} exists already: try again in a second")
    folder.mkdir(parents=True)
    return folder


@contextmanager
def scratch() -> Iterator[Path]:
    """For databases. Not the system's temporary folder, which may be in memory."""
    HOME.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=HOME) as folder:
        yield Path(folder)


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """A folder that is built once. An interrupted build leaves nothing."""
    kept = HOME / "cache" / name
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        with scratch() as folder:
            build(folder / name)
            if not kept.exists():
                shutil.move(folder / name, kept)
    return kept
