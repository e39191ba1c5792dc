"""What the parsers of counters, CSV files and error logs have in common."""

from lagscope.model.observations import Note, Observation, Source
from lagscope.parsers.protocol import LogContext

LOCAL_TIME = "its times name no zone and are read as local time; --log-tz changes that"
_QUOTED_LENGTH = 200


def text_lines(lines: bytes | memoryview) -> list[str]:
    """Split at line feeds alone: `splitlines` would also split at controls within a line."""
    text = str(lines, "utf-8", "replace").replace("\ufeff", "").removesuffix("\n")
    return [line.rstrip("\r") for line in text.split("\n")] if lines else []


class PlainParser:
    """Keeps the `Source` up to date and counts the lines that could not be read."""

    def __init__(self, context: LogContext, source: Source) -> None:
        self.source = source
        self.clock: float | None = None
        self._context = context
        self._told: Source | None = None
        self._notes: list[Note] = []
        self._unread = 0
        self._unread_example = ""

    def _assume(self, assumption: str) -> None:
        if assumption not in self.source.assumptions:
            self.source = self.source._replace(assumptions=(*self.source.assumptions, assumption))

    def _saw_no_zone(self) -> None:
        if self._context.options.log_tz is None:
            self._assume(LOCAL_TIME)

    def _warn(self, text: str) -> None:
        self._notes.append(Note(self._context.origin, "warning", text))

    def _could_not_read(self, line: str) -> None:
        self._unread += 1
        self._unread_example = self._unread_example or line[:_QUOTED_LENGTH]

    def _news(self) -> list[Observation]:
        news: list[Observation] = [] if self.source == self._told else [self.source]
        news += self._notes
        if self._unread:
            news.append(
                Note(self.source.origin, "unread", self._unread_example, lines=self._unread)
            )
        self._told, self._notes, self._unread, self._unread_example = self.source, [], 0, ""
        return news
