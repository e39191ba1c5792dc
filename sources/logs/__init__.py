"""Log files and pipes.

`resolve` turns the arguments into logs. `replay` reads each to its end; `follow` gives each a
`follower`, which reads it as it is written and keeps track of it through `rotation`. Either way,
bytes pass through `compression` and `streams` and become lines for `parsing`. `seek` finds a time
in a file, and `raw` reads a window's lines again.
"""
