"""What frames every page: the heading, and how each source is doing."""

from collections.abc import Sequence
from math import floor

from lagscope.collector.snapshot import SourceStatus
from lagscope.model.text import counted, duration_text
from lagscope.tui.drawing.lines import Line, Span, Target, aimed, joined, span, width_of
from lagscope.tui.drawing.palette import BAD, GOOD, KEY, WARNING
from lagscope.tui.parts.timing import window_text
from lagscope.tui.state.screen_state import State

KIND_NAMES = {"series": "csv", "unknown": "log"}
# A followed log may be this much later than its server's buffer explains.
_LAG_ALLOWED_S = 5


def heading(state: State) -> Line:
    line = [span(" lagscope ", KEY), _mode(state)]
    if state.ready and (subject := _subject(state)):
        line.append(span(f" {subject}", "bold"))
    if state.loader.awaits_filter:
        line.append(span("  filtering… Esc cancels", WARNING))
    elif (progress := state.session.progress) is not None:
        line.append(span(f"  {_loading_text(progress)}", WARNING))
    elif state.loader.busy and not (state.viewport.following and state.loader.window):
        line.append(span("  reading…", WARNING))
    return line


def _loading_text(progress: float) -> str:
    """A log that spans days with few lines is read long before it is charted."""
    if progress >= 1:
        return "charting…"
    return f"loading {floor(100 * progress)}%" if progress else "loading"


def _mode(state: State) -> Span:
    if state.session.live:
        if state.viewport.following:
            return span(" ● LIVE ", f"bold reverse {GOOD}")
        return span(" ‖ PAUSED ", f"reverse {WARNING}")
    playback = state.playback
    motion = f"▶ {playback.speed:g}× " if playback.playing else ""
    return span(f" {'RECORDING' if state.options.demo else 'REPLAY'} {motion}", "bold reverse")


def _subject(state: State) -> str:
    if state.page == "servers":
        return counted(len(state.servers), "server")
    sources = [each.source for each in state.view.sources(state.server)]
    product = next((each.title for each in sources if each.kind == "access"), "")
    host = next((each.host for each in sources if each.host), "")
    return ": ".join(filter(None, (state.server, " on ".join(filter(None, (product, host))))))


def filter_note(state: State) -> Line:
    loader = state.loader
    conditions = f"{state.options.where_text} {loader.where.text if loader.where else ''}".strip()
    if not conditions:
        return []
    line = [span(f" only {conditions} ", f"reverse {WARNING}")]
    if loader.where and loader.window and loader.cut_short:
        line.append(
            span(f" read for {window_text(loader.window, state.zone, dated=False)};", WARNING)
        )
    return line


def lag_s(state: State, status: SourceStatus) -> float | None:
    if not state.session.live or not status.covered:
        return None
    return max(0, state.clock() - status.covered.end)


def source_line(state: State, width: int) -> Line:
    """With as much detail as fits. Trouble comes first and is never left out."""
    servers = state.servers if state.page == "servers" else [state.server]
    statuses = [status for server in servers for status in state.view.sources(server)]
    if len(servers) > 1:
        statuses = [each for each in statuses if each.source.kind == "access" or _troubled(each)]
    statuses.sort(key=lambda each: (not _troubled(each), each.source.kind))
    for detail in (2, 1, 0):
        line = joined((_source(state, each, detail) for each in statuses), Span(" │ ", "dim"))
        if width_of(line) <= width:
            break
    return aimed(line, Target("page", "sources"))


def _troubled(status: SourceStatus) -> bool:
    return bool(status.source.waiting or status.unread_lines)


def _source(state: State, status: SourceStatus, detail: int) -> Line:
    source = status.source
    kind = KIND_NAMES.get(source.kind, source.kind)
    name = (source.title or source.format) if detail else (source.format or source.title)
    brief = not detail and source.kind != "access"
    line = [span(kind, "bold"), span("" if brief or name.lower() in ("", kind) else f" {name}")]
    if state.page == "servers":
        line.insert(0, span(f"{source.origin.server} "))
    if source.waiting:
        line.append(span(f" waiting: {source.waiting}" if detail else " waiting", WARNING))
    elif (lag := lag_s(state, status)) is not None:
        late = lag > source.buffer_s + _LAG_ALLOWED_S
        text = f"{lag:.0f} s" if lag < 120 else duration_text(lag * 1000)
        line.append(span(f" lag {text}", WARNING if late else "dim"))
    if status.unread_lines:
        line.append(span(f" {status.unread_lines:,} unread", BAD))
    if source.anchor and detail == 2:
        line.append(span(f" ({source.anchor})", WARNING if source.anchor_is_guess else "dim"))
    elif source.anchor_is_guess:
        line.append(span(" (times guessed)", WARNING))
    return line


def remarks_note(state: State) -> Line:
    sources = [each.source for each in state.view.sources(state.server)]
    settings = state.view.settings(state.server)
    warnings = len(state.view.warnings()) + len(settings.warnings if settings else ())
    hints = sum(len(each.advice) + len(each.assumptions) for each in sources)
    hints += len(state.options.remarks)
    if not warnings and not hints:
        return []
    count = (
        span(counted(warnings, "warning"), WARNING) if warnings else span(counted(hints, "note"))
    )
    return aimed([span("i ", KEY), count], Target("page", "sources"))


def tabs(current: str, pages: Sequence[tuple[str, str]], width: int) -> Line:
    """Every name where there is room, else every key and the current name."""
    for named, gap in ((True, "  "), (True, " "), (False, " ")):
        line: Line = []
        for key, name in pages:
            target = Target("page", name)
            if name == current:
                line += [Span(" "), span(f" {key} {name} ", "reverse", target)]
            else:
                line += [span(gap + key, KEY, target), span(f" {name}" * named, "", target)]
        if width_of(line) <= width:
            return line
    return []
