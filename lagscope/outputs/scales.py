"""Vertical scales, which all start at zero, and amounts in words."""

from math import ceil, floor, log1p, log10
from typing import NamedTuple

from lagscope.model.text import bytes_text, duration_text

_LINEAR_TOPS = (1, 1.5, 2, 3, 4, 5, 6, 8, 10)
_LOG_TOPS = (1, 2, 5, 10)


class Scale(NamedTuple):
    top: float
    log: bool = False

    def share(self, value: float) -> float:
        """How far up the value reaches, from 0 to 1."""
        value = min(max(value, 0), self.top)
        if not self.log:
            return value / self.top
        # Linear for small values, so that a log scale can start at zero too.
        knee = min(1, self.top / 100)
        return log1p(value / knee) / log1p(self.top / knee)

    def ticks(self, rows: int) -> dict[int, float]:
        """The values to write beside some of the rows, counted from the top."""
        ticks: dict[int, float] = {}
        if self.log:
            powers = range(ceil(log10(self.top)) - 1, -2, -1)
            for value in (10.0**power for power in powers):
                ticks.setdefault(floor((1 - self.share(value)) * rows), value)
        elif rows >= 4 and rows % 2 == 0:
            ticks[rows // 2] = self.top / 2
        return ticks | {rows - 1: 0} | {0: self.top}


def scale_for(highest: float, *, log: bool = False) -> Scale:
    decade = 10.0 ** floor(log10(highest))
    tops = (each * decade for each in (_LOG_TOPS if log else _LINEAR_TOPS))
    return Scale(next((top for top in tops if top >= highest), highest), log)


def count_text(count: float) -> str:
    """`0.25`, `4.5`, `61`, `9,500`, `65k`, `1.2M`."""
    size = abs(count)
    if size < 9.95:
        return f"{count:.2g}" if size >= 0.005 or not size else "<0.01"
    if size < 9999.5:
        return f"{count:,.0f}"
    for suffix in "kMGT":
        count /= 1000
        if abs(count) < 999.5:
            return f"{count:.3g}{suffix}"
    return f"{count * 1e12:.1e}"


def amount_text(value: float, unit: str) -> str:
    if unit == "ms" and value >= 0:
        return duration_text(value)
    if unit.startswith("B"):
        return bytes_text(value) + unit[1:]
    if unit == "%" and 0 < value < 0.95:
        return f"{value:.1f}%" if value >= 0.05 else "<0.1%"
    return f"{value:.0f}%" if unit == "%" else count_text(value) + unit


def tick_text(value: float, unit: str) -> str:
    """Like `amount_text`, but shorter, since ticks are round values."""
    if not value:
        return "0"
    if unit == "ms":
        return f"{value / 1000:g} s" if value >= 1000 else f"{value:g} ms"
    if unit.startswith("B"):
        return amount_text(value, unit).replace(".0 ", "").replace(" ", "")
    return (f"{value / 1000:g}k" if 1000 <= value < 10_000 else count_text(value)) + unit
