"""A window as one zip file.

`cutting` writes the recording and the raw lines. `writing` then replays that very recording for
the tables, the summary and the report, so whoever opens the dump gets the same numbers.
"""

from lagscope.outputs.dump.writing import DumpResult, write_dump

__all__ = ["DumpResult", "write_dump"]
