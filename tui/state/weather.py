"""The latest complete second, and whether it can be called calm."""

from math import floor
from typing import NamedTuple

from lagscope.analysis.gauges import Weather, weather_of
from lagscope.model.inputs import Window
from lagscope.model.text import duration_text
from lagscope.tui.state.screen_state import State


class Latest(NamedTuple):
    epoch: int
    weather: Weather
    unknown: str  # why the second cannot be judged


def latest_second(state: State) -> Latest:
    epoch, age_s = _latest_complete(state)
    detail = state.loader.detail(state.server, Window(epoch, epoch + 1))
    second = detail.second(state.server, epoch) if detail else None
    outliers = (each for each in state.view.outliers() if each.server == state.server)
    weather = weather_of(second if second and second.figures else None, age_s, outliers=outliers)
    return Latest(epoch, weather, _why_unknown(state, weather, age_s))


def _latest_complete(state: State) -> tuple[int, float]:
    """The second to show, and how much older it is than the server's buffering explains."""
    viewport = state.viewport
    if not state.session.live or not viewport.following:
        return floor(viewport.moment), 0
    end, age_s = viewport.span.end, state.clock() - viewport.span.end
    for status in state.view.sources(state.server):
        if status.source.kind == "access" and status.covered:
            end = min(end, status.covered.end)
            age_s = max(age_s, (state.lag_s(status) or 0) - status.source.buffer_s)
    if state.loader.where and state.loader.window:
        end = min(end, state.loader.window.end)
    return floor(end) - 1, age_s


def _why_unknown(state: State, weather: Weather, age_s: float) -> str:
    if weather.stale:
        return f"nothing new for {duration_text(1000 * round(age_s))}" if age_s else "no data here"
    if state.sources("unknown") and not state.sources("access"):
        return "no log has been read"
    peaks = (each for each in weather.needles.values() if each.gauge.figure == "peak_ms")
    blind = state.sources("access") and any(each.level is None for each in peaks)
    return state.in_users_words("etime is unknown") if blind else ""
