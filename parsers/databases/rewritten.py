"""Statements as lagscope writes them, one to a line. A redacted dump holds these."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Self

from lagscope.parsers.databases.records import LINE, Event, Record, Statement

REWRITTEN = re.compile(f"{LINE[0]}(?:{LINE[1]}|$)", re.ASCII)


class RewrittenReader:
    def __init__(self, first: re.Match[str]) -> None:
        self.name = first.string.split()[1]
        self.title = "PostgreSQL" if self.name == "postgresql" else "MySQL slow log"
        self.has_fractions = bool(first["fraction"])
        self.assumptions: dict[str, None] = {}
        self.unread: list[str] = []

    @classmethod
    def of(cls, lines: list[str]) -> Self | None:
        first = REWRITTEN.match(lines[0]) if lines else None
        return cls(first) if first else None

    def read(self, lines: Iterable[str]) -> Iterator[Record]:
        for line in lines:
            found, time = REWRITTEN.match(line), self.time_of(line)
            if not found or time is None or (found["etime"] or "0").count(".") > 1:
                self.unread.append(line)
            elif not found["result"]:
                yield Event(time)
            else:
                ms = float(f"0{found['etime']}") if found["etime"] else None
                names = (found[name] or "" for name in ("conn", "user", "target", "client"))
                session, user, database, client = names
                result = int(found["result"])
                yield Statement(
                    time, ms, found["statement"], session, user, database, client, result
                )

    def flush(self, is_end: bool = False) -> Iterator[Record]:
        """Each line is a whole record."""
        yield from ()

    def time_of(self, line: str) -> float | None:
        try:
            written = datetime.fromisoformat(line.partition(" ")[0])
        except ValueError:
            return None
        return written.timestamp() if 1970 < written.year < 2200 else None
