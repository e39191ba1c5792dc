"""The line at the top that says what is happening now."""

from math import inf

from rich.text import Text

from lagscope.model.outliers import Outlier
from lagscope.model.text import counted
from lagscope.outputs.panes import PEAK, THROUGHPUT
from lagscope.outputs.scales import amount_text
from lagscope.outputs.symptoms import what_happened
from lagscope.outputs.times import age_text, clock_text
from lagscope.tui.charts.traces import Tracer
from lagscope.tui.palette import BAD, COLOURS, GOOD, WARNING
from lagscope.tui.state.outlier_list import NEW_FOR_S
from lagscope.tui.state.screen_state import State, latest_of
from lagscope.tui.state.weather import latest_second
from lagscope.tui.text import safe


def now_line(state: State) -> Text:
    """It looks at every server, and no filter hides an incident from it."""
    if not state.ready:
        return Text()
    now = state.now or inf
    begun = [each for each in state.view.outliers() if each.start < now]
    current = [each for each in begun if each.ongoing or each.end > now - NEW_FOR_S]
    if current and now < inf:
        return _incident(state, latest_of(current), len(current) - 1, now)
    tracer = Tracer(state, state.server, state.viewport.axis)
    if lack := tracer.absence(THROUGHPUT) or tracer.absence(PEAK):
        return _badge("NO LATENCY" if state.sources("access") else "NO LOG", WARNING) + safe(lack)
    if now < inf:
        return _quiet(state, max(begun, key=lambda each: each.end, default=None))
    if not begun:
        return safe("" if state.loading else "No outliers.", GOOD)
    return (
        _badge("WORST", "bold")
        + safe(f"{clock_text(begun[0].start, state.zone)} ")
        + _story(state, begun[0])
    )


def _incident(state: State, outlier: Outlier, others: int, now: float) -> Text:
    if state.table.is_going_on(outlier):
        badge = _badge(f"NOW {age_text(now - outlier.start)}", BAD)
    else:
        badge = _badge(f"{age_text(now - outlier.end)} ago", WARNING)
    return badge + _story(state, outlier) + safe(f"  +{others} more" if others else "", "dim")


def _story(state: State, outlier: Outlier) -> Text:
    where = f"{outlier.server}: " if len(state.servers) > 1 else ""
    verdict = outlier.verdict
    why = safe(verdict.headline, f"bold {COLOURS[verdict.cause]}")
    what = what_happened(outlier)
    says_it_all = outlier.sign in ("shift", verdict.cause) or verdict.cause == "request"
    return safe(where) + why + safe("" if says_it_all or what in why else f"; {what}")


def _quiet(state: State, last: Outlier | None) -> Text:
    if not state.viewport.following:
        return safe("No new outlier. l goes back to the latest second.", "dim")
    _, weather, unknown = latest_second(state)
    if unknown:
        return _badge("UNKNOWN", WARNING) + safe(unknown)
    if weather.troubles:
        return _badge("NOW", BAD) + safe(", ".join(weather.troubles))
    rate = weather.needles["throughput"].value
    facts = [amount_text(rate, "/s") if rate else "nothing answered in the last second"]
    facts += [
        f"last outlier at {clock_text(last.start, state.zone)}" if last else "no outlier so far"
    ]
    if len(state.servers) > 1:
        facts[0] = counted(len(state.servers), "server")
    return _badge("NO INCIDENT", GOOD) + safe(", ".join(facts), "dim")


def _badge(text: str, style: str) -> Text:
    return safe(f" {text} ", f"reverse {style}") + " "
