"""Everything known about one outlier."""

from datetime import tzinfo

from lagscope.model.observations import Operation, ProcessUse
from lagscope.model.outliers import Outlier
from lagscope.model.text import bytes_text, counted, duration_text
from lagscope.outputs.scales import amount_text
from lagscope.outputs.times import clock_text, local_time
from lagscope.outputs.verdict import verdict_sections
from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.drawing.lines import Line, labelled, span
from lagscope.tui.drawing.palette import CAUSE_LOOKS
from lagscope.tui.parts.documents import document
from lagscope.tui.parts.verdicts import listed, operation_text, stop_text, verdict_title
from lagscope.tui.state.screen_state import State


def draw_details(state: State, room: Room) -> list[Section]:
    outlier, width = state.table.selected, room.width
    if outlier is None:
        gone = [[span("Later lines showed that this was no outlier. Esc goes back.", "dim")]]
        return document(state, [span("Details", "bold")], [gone], room)
    blocks = [
        _facts(outlier, state.zone, width),
        *(
            labelled(heading, texts, width)
            for heading, texts in verdict_sections(outlier)
            if heading != "Slowest"
        ),
        listed("Pauses", (stop_text(stop, state.zone) for stop in outlier.stops)),
        listed("Processes", map(_process_text, outlier.processes)),
        *(
            _operation(each, "" if number else "Slowest", width)
            for number, each in enumerate(outlier.operations)
        ),
    ]
    return document(state, verdict_title(outlier, state.zone), blocks, room)


def _facts(outlier: Outlier, zone: tzinfo | None, width: int) -> list[Line]:
    verdict, during = outlier.verdict, outlier.during
    look = CAUSE_LOOKS[verdict.cause]
    start, end = (clock_text(each, zone, tenths=True) for each in (outlier.start, outlier.end))
    harm = [
        outlier.peak_ms is not None and f"peak etime {duration_text(outlier.peak_ms)}",
        outlier.stall_ms and f"nobody answered for {duration_text(outlier.stall_ms)}",
        counted(outlier.slow_ops, "slow operation"),
        outlier.who and f"hit {outlier.who}",
    ]
    readings = [
        f"{label} {'unknown' if value is None else amount_text(value, unit)}"
        for label, value, unit in (
            ("longest pause", during.gc_ms, "ms"),
            ("CPU", during.cpu_pct, "%"),
            ("disk busy", during.disk_util_pct, "%"),
            ("disk wait", during.disk_await_ms, "ms"),
        )
    ]
    cause = f"{verdict.cause}, with {verdict.confidence} confidence: {look.meaning}"
    return [
        *labelled("Cause", [cause], width, look.colour),
        *labelled("When", [f"{local_time(outlier.start, zone):%Y-%m-%d} {start} to {end}"], width),
        *labelled("Harm", [", ".join(each for each in harm if isinstance(each, str))], width),
        *labelled("Meanwhile", [", ".join(readings)], width),
        *labelled("Also on", [", ".join(outlier.also_on)], width),
    ]


def _process_text(process: ProcessUse) -> str:
    uses = [f"{process.cpu_s:6.1f} s CPU", f"{process.name} (pid {process.pid})"]
    uses += ["the server"] * process.is_server
    uses += [f"{process.processes} processes"] * (process.processes > 1)
    for verb, count in (("read", process.read_bytes), ("wrote", process.write_bytes)):
        uses += [f"{verb} {bytes_text(count)}"] if count else []
    return "  ".join([*uses, process.arguments])


def _operation(operation: Operation, label: str, width: int) -> list[Line]:
    return [
        *labelled(label, [operation_text(operation).strip()], width),
        *labelled("", [operation.request_line or "", operation.line], width, "dim"),
    ]
