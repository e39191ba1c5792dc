"""Sends each input of a replay to the reader for its kind."""

from collections.abc import Sequence

from lagscope.model.inputs import Input
from lagscope.sources.logs.replay import open_archives
from lagscope.sources.protocol import Archive
from lagscope.sources.recordings.finding import sort_inputs


def open_inputs(inputs: Sequence[Input], keep_stdin: bool = False) -> list[Archive]:
    found, logs = sort_inputs(inputs)
    if not found:
        return open_archives(logs, keep_stdin=keep_stdin)
    from lagscope.sources.recordings.together import open_together

    return open_together(found, logs, keep_stdin)
