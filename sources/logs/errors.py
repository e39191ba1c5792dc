"""Why a file is of no use, in words, with the remedy."""

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import ReadOptions
from lagscope.sources.logs.file import LogFile
from lagscope.sources.logs.streams import Chunk, reason_of

ZIP_MAGIC = b"PK\x03\x04"
_OTHER_FILES = (
    (0, ZIP_MAGIC, "a zip archive; unpack it and name the logs inside"),
    (257, b"ustar", "a tar archive; unpack it and name the logs inside"),
    (0, b"LPKSHHRH", "a binary journal; pipe in `journalctl --file FILE -o json`"),
    (0, b"\x04\x22\x4d\x18", "compressed with lz4; pipe in `lz4cat FILE`"),
)


def unusable(file: LogFile) -> UnusableInput:
    """For a file that could be read, and was not recognised."""
    kinds = [words for at, magic, words in _OTHER_FILES if file.head.startswith(magic, at)]
    if kinds or file.head.strip():
        reason = kinds[0] if kinds else unrecognised(file.context.options, file.head)
    elif trouble := next(file.chunks(), Chunk([])).trouble:
        reason = f"{trouble} and nothing could be read; fetch it again"
    else:
        reason = "empty; name a log that has lines, or follow this one with `lagscope watch`"
    return UnusableInput(f"{file.path}: {reason}")


def unrecognised(options: ReadOptions, sample: bytes) -> str:
    """The cause and the remedy, which depend on what the user has said about the log."""
    if options.log_format:
        return "no line fits --log-format; copy the string from the server's configuration"
    if options.format:
        return (
            f"no line fits --format {options.format}; leave that out to have the format "
            "detected, or set it for one file with --for FILE format=NAME"
        )
    from lagscope.parsers.access.explain import why_unread  # inference is slow to import

    return f"not recognised as an access log, a GC log or a sysstat export: {why_unread(sample)}"


def unreadable(path: object, error: OSError) -> UnusableInput:
    remedy = "check the path"
    if isinstance(error, PermissionError):
        remedy = "run with sudo, or as a member of the file's group"
    return UnusableInput(f"{path}: {reason_of(error)}; {remedy}")
