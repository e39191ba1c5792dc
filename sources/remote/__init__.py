"""Other hosts, read through a shell there. docs/remote.md says what the user sees.

`addresses` reads the arguments, and `hosts` opens a `link` to each host: one `sh`, asked one thing
at a time. Its files then have `paths` such as `web1:/proc/stat`, which the readers of logs and of
the host use as they use local ones. `lookups` and `files` answer them in few round trips.
"""
