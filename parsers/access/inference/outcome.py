"""Trying each way of splitting a sample, and compiling or reporting what came of it."""

from functools import lru_cache
from typing import NamedTuple

from lagscope.model.errors import UsageError
from lagscope.parsers.access.declaration import UNIT_NS, Format, Unit
from lagscope.parsers.access.fields import reader_for
from lagscope.parsers.access.http_formats import SERVERS
from lagscope.parsers.access.inference.layouts import layout_of
from lagscope.parsers.access.inference.order import marks_start_when_busy
from lagscope.parsers.access.inference.proposal import Proposal
from lagscope.parsers.access.inference.records import columns_of, record_proposal
from lagscope.parsers.access.inference.roles import Roles, named_roles, placed_roles
from lagscope.parsers.access.inference.splitting import rows_of
from lagscope.parsers.access.inference.stamps import Stamps
from lagscope.parsers.access.inference.tables import table_proposal
from lagscope.parsers.access.inference.text import text_proposal
from lagscope.parsers.access.inference.timing import Known
from lagscope.parsers.access.numbers import NS_PER_S, duration_ns
from lagscope.parsers.access.user_format import declaration_text, declared_format
from lagscope.parsers.timestamps import StampReader

# Sample runs of adjacent lines, because their order is evidence. Spread the runs, to see every
# layout.
_RUNS, _RUN_LINES = 4, 32
_LONGEST_LINE = 16_384
_FAMILIES = ("combined", "text", "json", "csv", "w3c")  # names that say nothing of a unit


class Findings(NamedTuple):
    examples: dict[str, str]  # for each role that was found, one of its values
    doubt: str


@lru_cache(maxsize=8)  # a file is detected anew for each pass over it
def inferred_format(
    sample: bytes,
    head: bytes = b"",
    name: str | None = None,
    unit: Unit | None = None,
    stamps_end: bool = False,
) -> Format | None:
    """`head` is the start of the file. `name` and `unit` are what the user said of the log."""
    known = Known(None if name in _FAMILIES else SERVERS.get(name or ""), unit)
    if stamps_end:
        known = known._replace(stamps_start=False)
    proposal = _proposal(sample, head, known)
    if not proposal or not proposal.settings:
        return None
    try:
        if proposal.timing.is_start_assumed and (start := _start_of(proposal, sample)) is not None:
            proposal = _proposal(sample, head, known._replace(stamps_start=start)) or proposal
        declared = declared_format(declaration_text(proposal.settings))
    except UsageError:  # a layout that no declaration can describe
        return None
    timing = proposal.timing
    stamps = timing.roles["stamp"].stamps
    rules = [
        rule._replace(assumption=timing.assumption if timing.unit else _once_added(rule.unit))
        for rule in declared.rules
    ]
    return declared._replace(
        rules=tuple(rules),
        assumption=stamps.assumption if stamps else "",
        latency_advice=timing.doubt or declared.latency_advice,
    )


def findings_in(sample: bytes) -> Findings:
    """For a sample that is not read: how far inference got."""
    proposal = _proposal(sample, b"", Known())
    roles = proposal.timing.roles if proposal else _roles_without_a_stamp(_studied(sample))
    examples = {role: column.present[0] for role, column in roles.items() if column.present}
    return Findings(examples, proposal.timing.doubt if proposal else "")


def _roles_without_a_stamp(lines: list[bytes]) -> Roles:
    if not lines:
        return {}
    line = lines[len(lines) // 2]
    if columns := columns_of([line]):
        return named_roles(columns)
    columns = layout_of(rows_of([line.decode(errors="replace")], " "), " ").columns
    return placed_roles(columns)


def _once_added(unit: Unit | None) -> str:
    meant = {"s": "nginx's $request_time", "us": "Apache's %D, and the stamp as the start"}
    if unit not in meant:
        return ""
    return f"the number at the end is read as {meant[unit]}; otherwise pass --log-format"


def _start_of(proposal: Proposal, sample: bytes) -> bool | None:
    """Once the lines can be parsed, use the whole sample to tell what the stamps mark."""
    declared = declared_format(declaration_text(proposal.settings))
    read = filter(None, map(reader_for(declared).fields, sample.splitlines()))
    timed = [(declared.rules[rule].unit or declared.unit, fields) for rule, fields in read]
    reader = StampReader(layout=declared.stamp_layout)
    times: list[float | None] = [
        reader.read(each["stamp"] + (each.get("zone") or b"")) for _, each in timed
    ]
    etimes_ns = [duration_ns(each.get("etime", b""), UNIT_NS[unit]) for unit, each in timed]
    stamps = Stamps(times, 1, "", True, "")
    return marks_start_when_busy([each and each / NS_PER_S for each in etimes_ns], stamps)


def _proposal(sample: bytes, head: bytes, known: Known) -> Proposal | None:
    lines = _studied(sample)
    records = [line for line in lines if line.startswith(b"{")]
    from_records = record_proposal(records, known) if records else None
    if from_records and from_records.settings:
        return from_records
    texts = [line.decode(errors="replace") for line in lines if not line.startswith(b"{")]
    headers = head.decode(errors="replace").splitlines()
    headers += [line.decode(errors="replace") for line in sample.splitlines() if line[:2] == b"#F"]
    return table_proposal(headers, texts, known) or text_proposal(texts, known) or from_records


def _studied(sample: bytes) -> list[bytes]:
    lines = sample.split(b"\n")
    if len(lines) > _RUNS * _RUN_LINES:
        step = (len(lines) - _RUN_LINES) // (_RUNS - 1)
        lines = [line for run in range(_RUNS) for line in lines[run * step :][:_RUN_LINES]]
    return [line.removesuffix(b"\r") for line in lines if 0 < len(line.strip()) < _LONGEST_LINE]
