"""Working out the format of an HTTP log that nobody described.

A sample is split into `columns`: by `splitting` for text, by `tables` where a header names them,
and by `records` for JSON. `roles` says which column is the stamp, the status and so on, from
`names` and from the values; `timers` finds the duration; `timing` gives its unit, with `units`, and
whether the stamp marks the start, with `order`.

The result is written out as an ordinary declaration, and that text is what is compiled.
"""

from lagscope.parsers.access.inference.outcome import Findings, findings_in, inferred_format

__all__ = ["Findings", "findings_in", "inferred_format"]
