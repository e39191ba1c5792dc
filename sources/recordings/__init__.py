"""Recordings and dumps as archives.

`finding` tells them from logs, and is all that an ordinary replay imports. `index` lists the frames
of a recording, `dumps` does so inside a zip, and `archive` plays them. `together` sorts out which
server each one is, and `repeats` what several of them have in common.
"""
