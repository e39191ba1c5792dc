from datetime import UTC, datetime

from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import Origin
from lagscope.parsers.protocol import LogContext
from lagscope.recording.buffer import without_blocks

NOON = int(datetime(2026, 3, 25, 12, tzinfo=UTC).timestamp())


def context(modified=0, following=False, **options):
    options.setdefault("log_tz", UTC)
    return LogContext(
        Origin("", "x"), ReadOptions(**options), "x.csv", modified, following=following
    )


def parsed(detect, text, by_line=False, **settings):
    data = text.encode() if isinstance(text, str) else text
    parser, observations = detect(data, context(**settings)), []
    for chunk in data.splitlines(keepends=True) if by_line else [data]:
        parser.feed(chunk)
        observations += parser.drain(everything=False)
    return observations + parser.finish()


def only(kind, observations):
    return [each for each in without_blocks(observations) if isinstance(each, kind)]
