"""The latest complete second, large enough to read from across the room."""

from math import floor

from lagscope.analysis.gauges import Needle, Weather, weather_of
from lagscope.model.inputs import Window
from lagscope.model.text import duration_text
from lagscope.outputs.scales import amount_text, tick_text
from lagscope.outputs.times import clock_text
from lagscope.tui.drawing import palette
from lagscope.tui.drawing.bars import meter
from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.drawing.digits import large
from lagscope.tui.drawing.lines import Line, Span, beside, span, spread
from lagscope.tui.parts.status import lag_s
from lagscope.tui.state.screen_state import State

_UNITS = {"ops/s": "/s"}
_TILE_GAP = 4
_ROWS_AROUND_DIGITS = 4


def draw_gauges(state: State, room: Room) -> list[Section]:
    epoch, age_s = _latest_complete(state)
    detail = state.loader.detail(state.server, Window(epoch, epoch + 1))
    second = detail.second(state.server, epoch) if detail else None
    weather = weather_of(second if second and second.figures else None, age_s)
    needles = list(weather.needles.values())
    across = 3
    down = -(-len(needles) // across)
    tile = Room((room.width - 2 + _TILE_GAP) // across - _TILE_GAP, (room.rows - 2) // down)
    lines = [_banner(weather, age_s, _unseen(state, weather), room.width)]
    for first in range(0, len(needles), across):
        tiles = [_tile(each, weather.stale, tile) for each in needles[first : first + across]]
        lines += [[Span(" "), *line] for line in beside(tiles, tile.width, _TILE_GAP)]
    return [Section([span(f"Gauges at {clock_text(epoch, state.zone)}", "bold")], lines, room.rows)]


def _latest_complete(state: State) -> tuple[int, float]:
    """The second to show, and how much older it is than the server's buffering explains."""
    viewport = state.viewport
    if not state.session.live or not viewport.following:
        return floor(viewport.moment), 0
    end, age_s = viewport.span.end, state.clock() - viewport.span.end
    for status in state.view.sources(state.server):
        if status.source.kind == "access" and status.covered:
            end = min(end, status.covered.end)
            age_s = max(age_s, (lag_s(state, status) or 0) - status.source.buffer_s)
    if state.loader.where and state.loader.window:
        end = min(end, state.loader.window.end)
    return floor(end) - 1, age_s


def _unseen(state: State, weather: Weather) -> str:
    """Calm is claimed only when the log that was named can show slowness."""
    if state.sources("unknown") and not state.sources("access"):
        return "no log has been read"
    peaks = (each for each in weather.needles.values() if each.gauge.figure == "peak_ms")
    blind = state.sources("access") and any(each.level is None for each in peaks)
    return "etime is unknown" if blind else ""


def _banner(weather: Weather, age_s: float, unseen: str, width: int) -> Line:
    if weather.stale:
        since = f"nothing new for {duration_text(1000 * round(age_s))}" if age_s else "no data here"
        return [span(f"  STALE: {since}  ".center(width, palette.HATCH), palette.WARNING)]
    if weather.alarm:
        alarms = [each.gauge.label for each in weather.needles.values() if each.alarm]
        text = "ALARM: " + ", ".join(["server stalled"] * weather.stalled + alarms)
        return [span(text.center(width), f"reverse {palette.BAD}")]
    if unseen:
        return [span(f"  NO ALARM, but {unseen}  ".center(width, palette.HATCH), palette.WARNING)]
    return [span("CALM".center(width), f"bold {palette.GOOD}")]


def _tile(needle: Needle, stale: bool, room: Room) -> list[Line]:
    gauge = needle.gauge
    unit = _UNITS.get(gauge.unit, gauge.unit)
    colour = "dim" if needle.level is None else palette.BAD if needle.alarm else palette.GOOD
    text = "?" if needle.level is None else "-"
    if needle.value is not None:
        text = amount_text(needle.value, unit).replace(",", "")
    number = text.rstrip("/%kMGTmsinh ")
    digits = large(number, Room(room.width - 4, room.rows - _ROWS_AROUND_DIGITS))
    lines = [[span(gauge.label, "bold"), span("  ALARM" * needle.alarm, palette.BAD)]]
    lines += [[Span(row, colour)] for row in digits]
    lines[-1].append(span(" " + text[len(number) :].strip(), "bold"))
    if needle.level is None:
        reason = " stale " if stale else " unknown "
        lines.append([span(reason.center(room.width, palette.HATCH), "dim")])
    else:
        lines.append(meter(needle.level, room.width, colour, "▄", "_"))
    low, high = ([span(tick_text(each, unit), "dim")] for each in (gauge.low, gauge.high))
    lines.append(spread([*low, span("  log" * gauge.logarithmic, "dim")], high, room.width))
    above = max(0, room.rows - len(lines) + 1) // 2
    blank: list[Line] = [[]]
    return (blank * above + lines + blank * room.rows)[: room.rows]
