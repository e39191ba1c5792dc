"""From observations to seconds and outliers.

The `engine` alone owns the timelines. It tells each `sink` what happened, and everyone else reads
an immutable `snapshot`. A `replay` calls the engine directly. In a `live` session, `workers` read
and sample in threads of their own, the `supervisor` passes their reports on, and `following`
decides from them which seconds are final.
"""
