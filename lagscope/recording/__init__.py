"""The recording format, both ways. `docs/file-formats.md` describes it byte by byte.

A file is a header and then frames. Each frame is checksummed and can be read without any other,
so a torn or damaged one costs only itself.

    schema    what a frame holds: the table of each observation, and what it says of itself
    columns   rows as JSON columns; `counts` packs the etimes, which are most of the bytes
    seconds   the compact form of a tally with its shapes
    codec     observations as a frame's payload, and back; `frames` is the envelope
    writer    the flight recorder: `buffer` gathers, `thinning` trims and `store` keeps the files
    reader    lists and reads the frames of a recording; `dumps` does so inside a zip

Replaying a log imports this file alone, so it must import nothing.
"""

MAGIC = b"\x89LAGREC\n"
SUFFIX = ".lagrec"
JOURNAL_NAME = f"journal{SUFFIX}"
