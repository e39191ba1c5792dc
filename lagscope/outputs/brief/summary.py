"""One server's totals, in sentences."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

from lagscope.model.text import counted, duration_text
from lagscope.outputs.brief.layout import wrapped
from lagscope.outputs.scales import amount_text
from lagscope.outputs.summary import Totals
from lagscope.outputs.terms import codes_text, terms_for
from lagscope.outputs.times import period_text

_LABEL_WIDTH = 15
_MOST_CODES = 5
_TIMES = {"p50_ms": "median", "avg_ms": "mean", "p99_ms": "p99", "peak_ms": "peak"}


def summary_text(
    server: str, totals: Totals, ceiling: Sequence[str], zone: tzinfo | None, width: int
) -> str:
    name = " on ".join(filter(None, (totals.source and totals.source.title, server)))
    period = totals.span and period_text(totals.span, zone)
    lines = wrapped(", ".join(filter(None, (name, period))), width)
    capacity = [("capacity", " ".join(ceiling))] if ceiling else []
    for label, sentence in (*_sentences(totals), *capacity):
        lines += wrapped(sentence, width, (label[0].upper() + label[1:]).ljust(_LABEL_WIDTH))
    return "".join(line + "\n" for line in lines)


def _sentences(totals: Totals) -> Iterator[tuple[str, str]]:
    counts, terms = totals.counts, terms_for(totals.protocol)
    if totals.has_operations:
        rate = totals.rate
        per_second = f" ({rate:,.{0 if rate >= 10 else 2}f} a second)" if rate else ""
        yield f"{terms.request}s", f"{counts['ops']:,}{per_second}"
        yield "errors", _errors(totals)
    if times := totals.etimes():
        parts = (f"{word} {duration_text(times[name])}" for name, word in _TIMES.items())
        yield terms.response_time, ", ".join(parts)
    elif counts["ops"]:
        yield terms.response_time, "not in this log; lagscope doctor shows how to add it"
    if pauses := counts["gc_pauses"]:
        total = duration_text(1000 * totals.stopped_s)
        longest = duration_text(1000 * totals.longest_stop_s)
        yield "JVM pauses", f"{pauses:,}: {total} in all, the longest {longest}"
    elif totals.has_stops:
        yield "JVM pauses", "none"
    if stalls := counts["allocation_stalls"]:
        longest = duration_text(1000 * totals.longest_allocation_stall_s)
        yield "ZGC", f"{counted(stalls, 'allocation stall')}, the longest {longest}"
    if unread := counts["unread_lines"]:
        yield "not read", counted(unread, "line")


def _errors(totals: Totals) -> str:
    errors, of_server = totals.counts["errors"], totals.counts["server_errors"]
    if not errors:
        return "none"
    text = f"{errors:,} ({amount_text(100 * errors / totals.counts['ops'], '%')})"
    if of_server < errors:
        text += f", {f'{of_server:,}' if of_server else 'none'} of them the server's fault"
    codes = codes_text(totals.error_codes.most_common(_MOST_CODES), totals.protocol)
    return f"{text}: {codes}" if codes else text
