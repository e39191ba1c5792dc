"""What a run without a screen says on standard error."""

from collections.abc import Callable, Sequence

from lagscope.collector.sink import Sink
from lagscope.model.observations import Note, Observation, Origin, Source
from lagscope.model.text import counted, printable

_MOST_NOTICES = 1000
_QUOTED_CHARACTERS = 120
_UNREAD_EVERY_S = 60


class Notices(Sink):
    """Prints each notice once: what was assumed, what is missing, and what could not be read."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write
        self._said: dict[str, None] = {}
        self._paths: dict[Origin, str] = {}
        self._unread: dict[Origin, Note] = {}
        self._unread_told_at = 0.0
        self._is_live = False

    def observed(self, observations: Sequence[Observation]) -> None:
        for each in observations:
            if isinstance(each, Source):
                self._tell_of_source(each)
            elif isinstance(each, Note):
                self._tell_of_note(each)

    def warned(self, text: str) -> None:
        self._write(f"lagscope: {printable(text)}\n")

    def ticked(self, now: float) -> None:
        self._is_live = True
        if self._unread and now - self._unread_told_at >= _UNREAD_EVERY_S:
            self._unread_told_at = now
            self._tell_of_unread()

    def close(self) -> None:
        self._tell_of_unread()

    def _tell_of_source(self, source: Source) -> None:
        self._paths[source.origin] = source.path or source.origin.source
        sentences = [source.waiting and f"{source.waiting}; waiting", *source.assumptions]
        lacks_etime = source.kind == "access" and source.etime_step_ms is None
        if lacks_etime or (source.kind == "gc" and source.stops == "none"):
            sentences += source.advice
        for sentence in filter(None, sentences):
            self._say_once(source.origin, sentence)

    def _tell_of_note(self, note: Note) -> None:
        if note.kind == "unread":
            first = self._unread.get(note.origin, note._replace(lines=0))
            self._unread[note.origin] = first._replace(lines=first.lines + note.lines)
        elif note.kind == "warning":
            self._say_once(note.origin, note.text)
        elif note.kind in ("device", "setting") and self._is_live:
            self.warned(note.text)

    def _tell_of_unread(self) -> None:
        for origin, note in self._unread.items():
            example = note.text[:_QUOTED_CHARACTERS]
            self.warned(
                self._about(
                    origin, f"could not read {counted(note.lines, 'line')}, such as: {example}"
                )
            )
        self._unread.clear()

    def _say_once(self, origin: Origin, sentence: str) -> None:
        text = self._about(origin, sentence)
        if text not in self._said:
            self._said[text] = None
            self.warned(text)
            if len(self._said) > _MOST_NOTICES:
                del self._said[next(iter(self._said))]

    def _about(self, origin: Origin, sentence: str) -> str:
        path = self._paths.get(origin, origin.source)
        return (
            sentence
            if sentence.startswith(path) or path.rpartition("/")[2] in sentence.partition(" ")[0]
            else f"{path}: {sentence}"
        )
