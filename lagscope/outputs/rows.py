"""The public fields of outliers. Names and order are promises: only add at the end."""

from datetime import tzinfo

from lagscope.model.outliers import Outlier
from lagscope.outputs.tables import Value, rounded
from lagscope.outputs.times import iso_millisecond
from lagscope.outputs.verdict import headline

OUTLIER_COLUMNS = (
    "start",
    "end",
    "peak_ms",
    "stall_ms",
    "slow_ops",
    "operation",
    "request",
    "client",
    "cause",
    "confidence",
    "evidence",
    "ruled_out",
    "not_checked",
    "server",
    "why",
    "next_step",
    "in_common",
    "culprit",
    "culprit_pid",
    "period_s",
    "also_on",
    "sign",
    "shape",
    "usual_ms",
    "errors",
    "ongoing",
    "shares",
    "chain",
    "backend",
    "backend_cause",
)


def outlier_row(outlier: Outlier, zone: tzinfo | None) -> dict[str, Value]:
    verdict = outlier.verdict
    slowest = outlier.operations[0] if outlier.operations else None
    return {
        "start": iso_millisecond(outlier.start, zone),
        "end": iso_millisecond(outlier.end, zone),
        "peak_ms": rounded(outlier.peak_ms),
        "stall_ms": rounded(outlier.stall_ms),
        "slow_ops": outlier.slow_ops,
        "operation": slowest.kind if slowest else None,
        "request": slowest.request if slowest else None,
        "client": slowest.client if slowest else None,
        "cause": verdict.cause,
        "confidence": verdict.confidence,
        "evidence": verdict.evidence,
        "ruled_out": verdict.ruled_out,
        "not_checked": verdict.not_checked,
        "server": outlier.server or None,
        "why": headline(outlier, zone),
        "next_step": verdict.next_step or None,
        "in_common": outlier.in_common,
        "culprit": verdict.culprit.name if verdict.culprit else None,
        "culprit_pid": verdict.culprit.pid if verdict.culprit else None,
        "period_s": rounded(outlier.period_s),
        "also_on": outlier.also_on,
        "sign": outlier.sign,
        "shape": outlier.shape,
        "usual_ms": rounded(outlier.usual_ms),
        "errors": outlier.errors,
        "ongoing": outlier.ongoing,
        "shares": [share._asdict() for share in verdict.shares],
        "chain": verdict.chain,
        "backend": verdict.backend,
        "backend_cause": verdict.backend_cause,
    }
