"""Splits a stream that several pods or containers wrote, by the prefix of each line."""

import atexit
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import BinaryIO

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input
from lagscope.sources.logs.pipe import chunks_from

_COLOUR = rb"(?:\x1b\[[\d;]*m)*"
_PREFIXES = (
    rb"\[pod/([\w.-]+)/[\w.-]+\] ",  # kubectl logs --prefix
    rb"~([\w.@-]+) +\|~ ?~",  # docker compose logs
    # stern: perhaps the namespace, then the pod and its container
    rb"(?:~[a-z][a-z\d-]*~ )?~([a-z][a-z\d-]*-(?:[a-z\d]{5}|\d+))~ ~[a-z][a-z\d-]*~ ",
)
_PREFIX = re.compile(b"|".join(_PREFIXES).replace(b"~", _COLOUR))
_MOST_PODS = 100


def _split(given: Input, chunks: Iterator[bytes], open_for: Callable[[str], BinaryIO]) -> None:
    """A line without a prefix continues the one before. Raises UnusableInput if none has one."""
    outputs: dict[bytes, BinaryIO] = {}
    output = None
    with ExitStack() as opened:
        for chunk in chunks:
            for line in chunk.splitlines(keepends=True):
                if prefix := _PREFIX.match(line):
                    pod = prefix[prefix.lastindex or 0]
                    pod = pod if pod in outputs or len(outputs) < _MOST_PODS else b"other"
                    if not (output := outputs.get(pod)):
                        output = outputs[pod] = opened.enter_context(open_for(pod.decode()))
                if output:
                    output.write(line[prefix.end() :] if prefix else line)
            for each in outputs.values():
                each.flush()
            if not outputs and chunk.count(b"\n") > _MOST_PODS:
                break
    if not outputs:
        raise UnusableInput(
            f"{given.path}: --pods found no line with a pod's name before it; "
            "add --prefix to kubectl logs"
        )


def pods_in_files(given: Input) -> list[Input]:
    """For a replay: each pod's lines in a temporary file, as a server of that name."""
    folder = tempfile.mkdtemp(prefix="lagscope-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    files: dict[str, Path] = {}

    def open_for(pod: str) -> BinaryIO:
        files[pod] = Path(folder, str(len(files)), "pod.log")
        files[pod].parent.mkdir()
        return files[pod].open("wb")

    _split(given, (each.joined() for each in chunks_from(given.path)), open_for)
    return [given._replace(path=str(file), server=pod) for pod, file in files.items()]


def pods_in_pipes(given: Input) -> SimpleQueue[tuple[str, int] | UnusableInput | None]:
    """For following: each pod, as it turns up, with a pipe of its own. None comes at the end."""
    pods: SimpleQueue[tuple[str, int] | UnusableInput | None] = SimpleQueue()
    chunks = chunks_from(given.path, gather=True)

    def open_for(pod: str) -> BinaryIO:
        reading, writing = os.pipe()
        pods.put((pod, reading))
        return os.fdopen(writing, "wb")

    def split() -> None:
        try:
            with suppress(BrokenPipeError):  # the run is over
                _split(given, (each.joined() for each in chunks), open_for)
        except UnusableInput as error:
            pods.put(error)
        pods.put(None)

    Thread(target=split, name="splitting by pod", daemon=True).start()
    return pods
