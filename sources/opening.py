"""Sends each input of a replay to the reader for its kind."""

from collections.abc import Sequence

from lagscope.model.inputs import Input
from lagscope.sources.logs.replay import open_archives
from lagscope.sources.protocol import Archive
from lagscope.sources.recordings.finding import sort_inputs
from lagscope.sources.remote.addresses import journal_in
from lagscope.sources.remote.paths import HOSTS


def open_inputs(inputs: Sequence[Input], keep_stdin: bool = False) -> list[Archive]:
    if not HOSTS and not any(journal_in(each.path) for each in inputs):
        return _open_files(inputs, keep_stdin)
    from lagscope.sources.remote.hosts import on_our_clock
    from lagscope.sources.remote.journal import JournalArchive

    inputs = on_our_clock(inputs)
    files = [each for each in inputs if not journal_in(each.path)]
    journals = [JournalArchive(each) for each in dict.fromkeys(inputs) if each not in files]
    return [*(_open_files(files, keep_stdin) if files else ()), *journals]


def _open_files(inputs: Sequence[Input], keep_stdin: bool) -> list[Archive]:
    found, logs = sort_inputs(inputs)
    if not found:
        return open_archives(logs, keep_stdin=keep_stdin)
    from lagscope.sources.recordings.together import open_together

    return open_together(found, logs, keep_stdin)
