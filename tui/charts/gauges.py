"""The latest complete second, large enough to read from across the room."""

from rich.text import Text

from lagscope.analysis.gauges import Needle
from lagscope.outputs.scales import amount_text, tick_text
from lagscope.outputs.times import clock_text
from lagscope.tui import palette
from lagscope.tui.charts.bars import meter
from lagscope.tui.charts.digits import large
from lagscope.tui.charts.stack import Row
from lagscope.tui.state.screen_state import State
from lagscope.tui.state.weather import Latest, latest_second
from lagscope.tui.text import fitted, rule, safe, spread

_UNITS = {"ops/s": "/s"}
_ACROSS = 3
_GAP = Text("    ")
_ROWS_AROUND_DIGITS = 4


def gauge_rows(state: State, width: int, height: int) -> list[Row]:
    latest = latest_second(state)
    needles = list(latest.weather.needles.values())
    tile = (
        max(1, (width + len(_GAP)) // _ACROSS - len(_GAP)),
        (height - 2) * _ACROSS // len(needles),
    )
    title = safe(f"Gauges at {clock_text(latest.epoch, state.zone)}", "bold")
    lines = [rule(title, Text(), width), _banner(latest, width)]
    for first in range(0, len(needles), _ACROSS):
        tiles = (_tile(each, latest.weather.stale, *tile) for each in needles[first:][:_ACROSS])
        lines += map(_GAP.join, zip(*tiles, strict=True))
    return list(map(Row, lines))


def _banner(latest: Latest, width: int) -> Text:
    _, weather, unknown = latest
    if weather.alarm:
        text = "ALARM: " + ", ".join(weather.alarms)
        return safe(text.center(width), f"reverse {palette.BAD}")
    if doubt := unknown or weather.doubt:
        text = f"  STALE: {doubt}  " if weather.stale else f"  NO ALARM, but {doubt}  "
        return safe(text.center(width, palette.HATCH), palette.WARNING)
    return safe("CALM".center(width), f"bold {palette.GOOD}")


def _tile(needle: Needle, stale: bool, width: int, height: int) -> list[Text]:
    gauge = needle.gauge
    unit = _UNITS.get(gauge.unit, gauge.unit)
    colour = "dim" if needle.level is None else palette.BAD if needle.alarm else palette.GOOD
    text = "?" if needle.level is None else "-"
    if needle.value is not None:
        text = amount_text(needle.value, unit).replace(",", "")
    number = text.rstrip("/%kMGTmsinh ")
    lines = [safe(gauge.label, "bold").append("  ALARM" * needle.alarm, palette.BAD)]
    lines += (safe(row, colour) for row in large(number, width - 4, height - _ROWS_AROUND_DIGITS))
    lines[-1].append(" " + text[len(number) :].strip(), "bold")
    if needle.level is None:
        reason = " stale " if stale else " unknown "
        lines.append(safe(reason.center(width, palette.HATCH), "dim"))
    else:
        lines.append(meter(needle.level, width, colour, "▄", "_"))
    low, high = (safe(tick_text(each, unit), "dim") for each in (gauge.low, gauge.high))
    lines.append(spread(low.append("  log" * gauge.logarithmic, "dim"), high, width))
    above = max(0, height - len(lines) + 1) // 2
    return [fitted(line, width) for line in ([Text()] * above + lines + [Text()] * height)[:height]]
