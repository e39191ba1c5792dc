"""PostgreSQL's log, and the slow query log of MySQL and MariaDB.

Their records span several lines and depend on those before them, so no declaration can describe
them. A reader in `postgresql` or `mysql` turns them into `records`. Each statement then becomes
one line for the ordinary access parser, while `locks` and the other messages become marks.
"""

import re

from lagscope.parsers.protocol import LogContext, Parser

DATABASES = ("postgresql", "mysql")  # the names of their formats

_SIGNS = re.compile(
    rb"LOG:  |LOG: duration: |ERROR:  |FATAL:  |,(?:LOG|ERROR|FATAL),|\"error_severity\""
    rb"|# Query_time: |, Version: .* started with:|Z (?:postgresql|mysql) conn="
)


def detect_databases(sample: bytes, context: LogContext) -> Parser | None:
    if context.options.declaration is not None or not _SIGNS.search(sample):
        return None
    from lagscope.parsers.databases.parser import parser_for

    return parser_for(sample, context)
