"""Sends each input of a replay to the reader for its kind."""

from collections.abc import Sequence

from lagscope.model.inputs import Input
from lagscope.sources.logs.archives import open_archives
from lagscope.sources.protocol import Archive


def open_inputs(inputs: Sequence[Input], keep_stdin: bool = False) -> list[Archive]:
    return open_archives(inputs, keep_stdin=keep_stdin)
