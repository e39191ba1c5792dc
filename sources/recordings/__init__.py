"""Recordings and dumps as archives. `lagscope.recording` has their format.

`finding` tells them from logs, and is all that an ordinary replay imports. `archive` plays one, and
`raw` finds the lines behind it. `together` sorts out which server each one is, and `repeats` what
several of them have in common.
"""
