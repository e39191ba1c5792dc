"""A database's lines without their literals, comments, users and addresses."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from lagscope.parsers.access.masks import Masks
from lagscope.parsers.access.statements import statement_shape
from lagscope.parsers.databases.parser import reader_for
from lagscope.parsers.databases.records import Record, Statement, line_of, one_line
from lagscope.parsers.plain import text_lines
from lagscope.parsers.protocol import LogContext

Replace = Callable[[str, str], str]  # a kind of text and the text, to its stand-in


def redacted_log(blocks: Iterable[bytes], context: LogContext, replace: Replace) -> Iterator[bytes]:
    """One line for each statement. Other messages may quote anything, so they are left out."""
    blocks = iter(blocks)
    first = next(blocks, b"")
    reader = reader_for([line for line in text_lines(first) if line], context)
    if not reader:
        return

    def written(records: Iterable[Record]) -> bytes:
        statements = (_redacted(each, replace) for each in records if isinstance(each, Statement))
        return "".join(line_of(each, reader) for each in statements).encode(errors="replace")

    for block in chain([first], blocks):
        yield written(reader.read(text_lines(block)))
    yield written(reader.flush())


def redacted_line(line: str, context: LogContext, replace: Replace) -> str:
    """Of an operation."""
    redacted = b"".join(redacted_log([line.encode(errors="replace")], context, replace))
    return redacted.decode().rstrip("\n") or replace("text", line)


def _redacted(statement: Statement, replace: Replace) -> Statement:
    return statement._replace(
        text=Masks(replace).names(statement_shape(one_line(statement.text))),
        user=statement.user and replace("user", statement.user),
        database=statement.database and replace("text", statement.database),
        client=statement.client and replace("address", statement.client),
    )
