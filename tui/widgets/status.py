"""The heading, and the line that says how each source is doing."""

from math import floor

from rich.text import Text

from lagscope.collector.snapshot import SourceStatus
from lagscope.model.text import counted
from lagscope.outputs.times import age_text
from lagscope.tui.palette import BAD, GOOD, KEY, WARNING
from lagscope.tui.state.screen_state import State
from lagscope.tui.text import rule, safe

KIND_NAMES = {"series": "csv", "unknown": "log"}
# A followed log may be this much later than its server's buffer explains.
_LAG_ALLOWED_S = 5


def heading(state: State) -> Text:
    line = safe("lagscope ", KEY) + _mode(state)
    if state.ready and (subject := _subject(state)):
        line.append(safe(f" {subject}", "bold"))
    if state.loader.awaits_filter:
        line.append(safe("  filtering… Esc cancels", WARNING))
    elif (progress := state.session.progress) is not None:
        line.append(safe(f"  {_loading_text(progress)}", WARNING))
    elif state.loader.busy and not (state.viewport.following and state.loader.window):
        line.append(safe("  reading…", WARNING))
    return line


def _loading_text(progress: float) -> str:
    """A log that spans days with few lines is read long before it is charted."""
    if progress >= 1:
        return "charting…"
    return f"loading {floor(100 * progress)}%" if progress else "loading"


def _mode(state: State) -> Text:
    if state.session.live:
        if state.viewport.following:
            return safe(" ● LIVE ", f"bold reverse {GOOD}")
        return safe(" ‖ PAUSED ", f"reverse {WARNING}")
    playback = state.playback
    motion = f"▶ {playback.speed:g}× " if playback.playing else ""
    return safe(f" {'RECORDED' if state.options.demo else 'REPLAY'} {motion}", "bold reverse")


def _subject(state: State) -> str:
    if state.page == "servers":
        return counted(len(state.servers), "server")
    sources = [each.source for each in state.view.sources(state.server)]
    product = next((each.title for each in sources if each.kind == "access"), "")
    host = next((each.host for each in sources if each.host), "")
    return ": ".join(filter(None, (state.server, " on ".join(filter(None, (product, host))))))


def source_line(state: State, width: int) -> Text:
    """With as much detail as fits. Trouble comes first and is never left out."""
    if not state.ready:
        return Text()
    servers = state.servers if state.page == "servers" else [state.server]
    statuses = [status for server in servers for status in state.view.sources(server)]
    if len(servers) > 1:
        statuses = [each for each in statuses if each.source.kind == "access" or _troubled(each)]
    statuses.sort(key=lambda each: (not _troubled(each), each.source.kind))
    note = _remarks_note(state)
    for detail in (2, 1, 0):
        line = safe(" │ ", "dim").join(_source(state, each, detail) for each in statuses)
        if line.cell_len + note.cell_len + 4 <= width:
            break
    return rule(line, note, width)


def _troubled(status: SourceStatus) -> bool:
    return bool(status.source.waiting or status.unread_lines)


def _source(state: State, status: SourceStatus, detail: int) -> Text:
    source = status.source
    kind = KIND_NAMES.get(source.kind, source.kind)
    name = (source.title or source.format) if detail else (source.format or source.title)
    brief = not detail and source.kind != "access"
    line = safe(kind, "bold") + safe("" if brief or name.lower() in ("", kind) else f" {name}")
    if state.page == "servers":
        line = safe(f"{source.origin.server} ") + line
    if source.waiting:
        line.append(safe(f" waiting: {source.waiting}" if detail else " waiting", WARNING))
    elif (lag := state.lag_s(status)) is not None:
        late = lag > source.buffer_s + _LAG_ALLOWED_S
        line.append(safe(f" lag {age_text(lag)}", WARNING if late else "dim"))
    if status.unread_lines:
        line.append(safe(f" {status.unread_lines:,} unread", BAD))
    if source.anchor and detail == 2:
        line.append(safe(f" ({source.anchor})", WARNING if source.anchor_is_guess else "dim"))
    elif source.anchor_is_guess:
        line.append(safe(" (times guessed)", WARNING))
    return line


def _remarks_note(state: State) -> Text:
    sources = [each.source for each in state.view.sources(state.server)]
    settings = state.view.settings(state.server)
    warnings = len(state.view.warnings()) + len(settings.warnings if settings else ())
    hints = sum(len(each.advice) + len(each.assumptions) for each in sources)
    hints += len(state.options.remarks)
    if not warnings and not hints:
        return Text()
    count = (
        safe(counted(warnings, "warning"), WARNING) if warnings else safe(counted(hints, "note"))
    )
    return safe("i ", KEY) + count
