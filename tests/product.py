"""Runs the real command in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

COMMAND = [sys.executable, "-m", "lagscope"]
INCIDENT = Path(__file__).parent / "fixtures" / "incident"


def lagscope(*arguments, stdin=b"", **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, timeout=200, **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def records(*arguments, **options):
    done = lagscope(*arguments, "--output", "jsonl", **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]
