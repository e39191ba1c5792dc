"""Finding a log's files again after rotation has renamed, copied or compressed them."""

from contextlib import suppress
from pathlib import Path

from lagscope.sources.logs.file import ROTATED_KINDS, LogFile, open_file
from lagscope.sources.logs.names import stem_of


def rotated_files_of(path: Path) -> list[Path]:
    """The files beside it that rotation may have made of it, and itself."""
    stem = stem_of(path.name)
    try:
        return [other for other in path.parent.iterdir() if stem_of(other.name) == stem]
    except OSError:
        return [path]


def relocated(file: LogFile) -> LogFile | None:
    """The file with this content, which is usually still where it was."""
    if file.kind not in ROTATED_KINDS:
        return file
    if moved := _holding(file, file.path):
        return moved
    return next(filter(None, (_holding(file, path) for path in rotated_files_of(file.path))), None)


def _holding(file: LogFile, path: Path) -> LogFile | None:
    with suppress(OSError):
        if path.is_file() and (there := open_file(path, file.context)).head.startswith(file.head):
            return file.moved_to(there)
    return None
