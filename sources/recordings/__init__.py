"""Recordings and dumps as archives.

`finding` tells them from logs, and is all that an ordinary replay imports. `index` lists the frames
of a recording, `dumps` does so inside a zip, `archive` plays them, and `together` sorts out which
server each one is and what several of them have in common.
"""
