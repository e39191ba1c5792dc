"""Trying each way of splitting a sample, and compiling or reporting what came of it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from lagscope.parsers.access.declaration import Format, Unit
from lagscope.parsers.access.http_formats import SERVERS
from lagscope.parsers.access.inference.proposal import Proposal
from lagscope.parsers.access.inference.records import record_proposal
from lagscope.parsers.access.inference.tables import table_proposal
from lagscope.parsers.access.inference.text import text_proposal
from lagscope.parsers.access.inference.timing import Told
from lagscope.parsers.access.user_format import declaration_text, declared_format

# Runs of neighbours, because the order of lines is evidence; spread out, to meet every layout.
_RUNS, _RUN_LINES = 4, 32
_LONGEST_LINE = 16_384
_FAMILIES = ("combined", "text", "json", "csv", "w3c")  # names that say nothing of a unit


class Findings(NamedTuple):
    examples: Mapping[str, str]  # for each role that was found, one of its values
    doubt: str


@lru_cache(maxsize=8)  # a file is detected anew for each pass over it
def inferred_format(
    sample: bytes, head: bytes = b"", name: str | None = None, unit: Unit | None = None
) -> Format | None:
    """`head` is the start of the file. `name` and `unit` are what the user said of the log."""
    proposal = _proposal(sample, head, name, unit)
    if not proposal or not proposal.settings:
        return None
    timing = proposal.timing
    declared = declared_format(declaration_text(proposal.settings))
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
    proposal = _proposal(sample, b"", None, None)
    if proposal is None:
        return Findings({}, "")
    roles = proposal.timing.roles
    examples = {role: column.present[0] for role, column in roles.items() if column.present}
    return Findings(examples, proposal.timing.doubt)


def _once_added(unit: Unit | None) -> str:
    meant = {"s": "nginx's $request_time", "us": "Apache's %D, and the stamp as the start"}
    if unit not in meant:
        return ""
    return f"the number at the end is read as {meant[unit]}; otherwise pass --log-format"


def _proposal(sample: bytes, head: bytes, name: str | None, unit: Unit | None) -> Proposal | None:
    told = Told(None if name in _FAMILIES else SERVERS.get(name or ""), unit)
    lines = _studied(sample)
    records = [line for line in lines if line.startswith(b"{")]
    from_records = record_proposal(records, told) if records else None
    if (from_records and from_records.settings) or name == "json":
        return from_records
    texts = [line.decode(errors="replace") for line in lines if not line.startswith(b"{")]
    headers = head.decode(errors="replace").splitlines()
    headers += [line.decode(errors="replace") for line in sample.splitlines() if line[:2] == b"#F"]
    return table_proposal(headers, texts, told) or text_proposal(texts, told) or from_records


def _studied(sample: bytes) -> list[bytes]:
    lines = sample.split(b"\n")
    if len(lines) > _RUNS * _RUN_LINES:
        step = (len(lines) - _RUN_LINES) // (_RUNS - 1)
        lines = [line for run in range(_RUNS) for line in lines[run * step :][:_RUN_LINES]]
    return [line.removesuffix(b"\r") for line in lines if 0 < len(line.strip()) < _LONGEST_LINE]
