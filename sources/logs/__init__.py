"""Log files and pipes: `archives` reads them to their end, `following` as they are written.

Both pass blocks of bytes through `compression` and a line decoder to the parser that detection
chose. `files` says what one file is, `sets` which files are one log, `seeking` where a time lies
in them, and `raw` fetches a window's lines again.
"""
