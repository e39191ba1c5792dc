"""Access logs of directory and web servers.

A format is a `declaration`. `detect` picks one for a sample, `plan` boils it down, and one of two
executors runs it over large chunks: `portable` in Python, or the `native` scanner in Rust.
`parser` turns what they count into observations, and `describe` fills in the few operations that
are kept whole.

The native scanner reads `bytes` and contiguous memoryviews in place. A memoryview's buffer
must not be written to until `feed` returns.
"""

from lagscope.parsers.access.detect import detect_access, format_names
from lagscope.parsers.access.native import kernel_name
from lagscope.parsers.access.parser import AccessParser

__all__ = [
    "AccessParser",
    "detect_access",
    "format_names",
    "kernel_name",
]
