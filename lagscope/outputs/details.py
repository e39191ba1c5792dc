"""An outlier's measurements in words: its time, operations, pauses and processes."""

from datetime import tzinfo

from lagscope.model.etimes import NS_PER_MS
from lagscope.model.observations import ProcessUse, Stop
from lagscope.model.operations import Operation
from lagscope.model.outliers import CAUSE_MEANINGS, Outlier
from lagscope.model.text import bytes_text, duration_text
from lagscope.outputs.scales import amount_text
from lagscope.outputs.times import clock_text, local_time


def overview(outlier: Outlier, zone: tzinfo | None) -> dict[str, str]:
    """By heading. One with nothing to say is empty."""
    verdict, during = outlier.verdict, outlier.during
    start, end = (clock_text(each, zone, tenths=True) for each in (outlier.start, outlier.end))
    until = ", and still going on" if outlier.ongoing else f" to {end}"
    readings = [
        f"{label} {amount_text(value, unit)}"
        for label, value, unit in (
            ("longest pause", during.gc_ms, "ms"),
            ("CPU", during.cpu_pct, "%"),
            ("disk busy", during.disk_util_pct, "%"),
            ("disk wait", during.disk_await_ms, "ms"),
        )
        if value is not None
    ]
    cause = (
        f"{verdict.cause}, with {verdict.confidence} confidence: {CAUSE_MEANINGS[verdict.cause]}"
    )
    return {
        "Cause": cause,
        "When": f"{local_time(outlier.start, zone):%Y-%m-%d} {start}{until}",
        "Hit": outlier.who,
        "Meanwhile": ", ".join(readings),
        "Also on": ", ".join(outlier.also_on),
    }


def operation_text(operation: Operation) -> str:
    etime_ns = operation.etime_ns
    took = "" if etime_ns is None else f"{duration_text(etime_ns / NS_PER_MS)}  "
    client = f"  from {operation.client}" if operation.client else ""
    return f"{took}{operation.request or operation.kind}{client}"


def stop_text(stop: Stop, zone: tzinfo | None) -> str:
    words = [f"{duration_text(stop.duration_s * 1000)} ", stop.name or stop.kind]
    words += [f"({stop.trigger})"] if stop.trigger else []
    words.append(f"at {clock_text(stop.start, zone, tenths=True)}")
    if stop.reaching_s and stop.reaching_s >= 0.001:
        words.append(f"after {duration_text(stop.reaching_s * 1000)} waiting for threads to halt")
    return " ".join(words)


def process_text(process: ProcessUse) -> str:
    uses = [f"{process.cpu_s:.1f} s CPU", f"{process.name} (pid {process.pid})"]
    uses += ["the server"] * process.is_server
    uses += [f"{process.processes} processes"] * (process.processes > 1)
    for verb, count in (("read", process.read_bytes), ("wrote", process.write_bytes)):
        uses += [f"{verb} {bytes_text(count)}"] if count else []
    return "  ".join([*uses, process.arguments])
