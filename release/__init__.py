"""Builds what is handed to users: `python -m release` fills dist/."""

import platform
import shlex
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
# That of RHEL 7, and the oldest that Rust supports.
OLDEST_GLIBC = "2.17"
MACHINE = platform.machine()
PLATFORM = f"manylinux2014_{MACHINE}"


class BuildFailed(Exception):
    """Shown as its message alone."""


def run(*command: str | Path, **options: Any) -> str:
    """The output of a command that has to succeed."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    except FileNotFoundError:
        raise BuildFailed(f"{words[0]} is not on the PATH: see docs/install.md") from None
    if done.returncode:
        raise BuildFailed(f"{shlex.join(words)} failed:\n{(done.stdout + done.stderr)[-4000:]}")
    return str(done.stdout)
