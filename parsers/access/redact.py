"""Taking what is private out of a raw line, so that it still reads as the same operation.

It fails closed: text is kept only where it is known to be the server's own, and a line that cannot
be read, or would read differently afterwards, is replaced as a whole.
"""

from functools import lru_cache
from typing import AnyStr

from lagscope.parsers.access.declaration import Format
from lagscope.parsers.access.detect import formats_for
from lagscope.parsers.access.fields import FieldReader, reader_for
from lagscope.parsers.access.masks import Masks, Replace
from lagscope.parsers.access.notices import repeated_line
from lagscope.parsers.access.parser import AccessParser
from lagscope.parsers.access.vocabulary import VOCABULARIES

_masks = lru_cache(4)(Masks)  # they remember the parts of earlier lines
_MOST_READERS = 64
_readers: dict[tuple[str, str], FieldReader] = {}  # by a format's title and declaration


def redact_line(
    log: AccessParser | str, line: AnyStr, replace: Replace, declaration: str = ""
) -> AnyStr:
    """The line with each private piece exchanged for `replace(kind, text)`. Its ending is kept.

    `log` is the line's parser, or its source's format, with its `declaration` if it has one.
    Only the parser knows a format string. Quotes, spaces and the like in a replacement become
    underscores.
    """
    raw = line.encode(errors="replace") if isinstance(line, str) else line
    body = raw.rstrip(b"\r\n")
    if isinstance(log, str):
        readers = [(each, _reader_of(each)) for each in formats_for(log, declaration, body)]
    else:
        readers = [(log.format, log.reader)]
    redacted = _redacted(readers, body, replace) + raw[len(body) :]
    return redacted.decode(errors="replace") if isinstance(line, str) else redacted


def _redacted(readers: list[tuple[Format, FieldReader]], line: bytes, replace: Replace) -> bytes:
    if not line.strip():
        return line
    for declared, reader in readers:
        if before := _numbers(declared, reader, line):
            for zeros in (False, True):
                redacted = _masks(replace, zeros).line(declared, reader, line)
                if _numbers(declared, reader, redacted) == before:
                    return redacted
    if repeated := repeated_line(line):
        once = _redacted(readers, repeated[0], replace)
        return b"message repeated %d times: [ %s]" % (repeated[1], once)
    return Masks(replace).hidden("text", line)


def _reader_of(declared: Format) -> FieldReader:
    key = declared.title + declared.prefix, declared.declaration
    if key not in _readers:
        if len(_readers) >= _MOST_READERS:
            _readers.clear()
        _readers[key] = reader_for(declared)
    return _readers[key]


def _numbers(declared: Format, reader: FieldReader, line: bytes) -> tuple[object, ...] | None:
    [found] = reader.counted([line])
    if not found:
        return None
    rule, (stamp, fraction, zone, kind, *others) = found
    kind = VOCABULARIES[declared.protocol].spellings.get((kind or b"").partition(b" ")[0])
    return declared.rules[rule].role, stamp, fraction, zone, kind, *others
