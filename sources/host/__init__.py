"""The live host: its counters, the server's process, who else was busy, and how it is set up.

`sampler.HostSampler` is the way in. Every reader takes the root of the file system, so that it
can be given a made-up /proc and /sys. Whatever cannot be read is left out, never taken for zero.
"""
