"""Numbers and log text, put into words for people."""

import re

# C0 and C1 controls, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with everything that a terminal would act on spelt out as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def duration_text(ms: float) -> str:
    """`0.21 ms`, `4.5 ms`, `1,105 ms`, `13.4 s`, `5 min`, `2.5 h`."""
    if ms < 10:
        return f"{ms:.2g} ms"
    if ms < 1999.5:
        return f"{ms:,.0f} ms"
    if ms < 120_000:
        return f"{round(ms / 1000, 1):g} s"
    if ms < 7_200_000:
        return f"{round(ms / 60_000, 1):g} min"
    return f"{round(ms / 3_600_000, 1):g} h"


def bytes_text(count: float) -> str:
    """`512 B`, `4.2 kB`, `900 MB`, in powers of 1000."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.1f} {unit}" if count < 9.95 and unit != "B" else f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
