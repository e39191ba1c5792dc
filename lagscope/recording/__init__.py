"""The recording format, both ways. `docs/file-formats.md` describes it byte by byte.

A file is a header and then frames. Each frame is checksummed and can be read without any other,
so a torn or damaged one costs only itself. `frames` is the envelope, `records` is its payload,
`tables` has the columns of each observation, and `counts` packs the etimes, most of the bytes.
"""

MAGIC = b"\x89LAGREC\n"
SUFFIX = ".lagrec"
JOURNAL_NAME = f"journal{SUFFIX}"
