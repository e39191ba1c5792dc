"""Showing a user how a line was read, or why it could not be."""

from collections.abc import Sequence

from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import Source
from lagscope.model.text import printable
from lagscope.parsers.access.detect import detect_access, formats_for
from lagscope.parsers.access.fields import reader_for
from lagscope.parsers.access.inference import findings_in
from lagscope.parsers.protocol import LogContext

_QUOTED_LENGTH = 160
_LONGEST_VALUE = 60
# What a log needs, and the fields that would each supply it.
_NEEDS = {
    "time stamp": ("stamp",),
    "request": ("request", "target"),
    "status": ("result",),
    "latency": ("etime",),
}
_INNER_FIELDS = ("fraction", "zone", "event", "component", "start", "internal", "persistent")


def labelled_fields(source: Source, line: str, given: Sequence[ReadOptions]) -> dict[str, str]:
    """What each field of a line was taken for, by the names that a declaration uses.

    `given` are the options of all the logs, of which one may hold this log's format string.
    """
    raw = line.encode(errors="replace").rstrip(b"\r\n")
    told = (
        detect_access(raw + b"\n", LogContext(source.origin, each))
        for each in given
        if each.log_format
    )
    formats = [parser.format for parser in told if parser]
    formats += formats_for(source.format, source.declaration, raw)
    found = next(filter(None, (reader_for(each).fields(raw) for each in formats)), None)
    if not found:
        return {}
    fields = {name: text.decode(errors="replace") for name, text in found[1].items()}
    if fields.get("fraction"):
        fields["stamp"] += f".{fields['fraction']}"
    fields["stamp"] += fields.get("zone", "")
    if "request" in fields:
        fields.pop("kind", None)
    return {
        name: text
        for name, text in fields.items()
        if name not in _INNER_FIELDS and not name.startswith("text")
    }


def why_unread(sample: bytes) -> str:
    """For a log that is not recognised: one of its lines, what was found in it, and what to try."""
    lines = [line.strip() for line in sample.decode(errors="replace").splitlines() if line.strip()]
    if not lines or "\0" in lines[0]:
        return "describe it with --log-format, or with a declaration as --format FILE.toml"
    examples, doubt = findings_in(sample)
    # A line that has what was found is a better example than a banner.
    dated = [line for line in lines if examples.get("stamp", "\n") in line]
    line = _cut(dated[0] if dated else lines[len(lines) // 2], _QUOTED_LENGTH)
    found, missing = [], []
    for need, fields in _NEEDS.items():
        if value := next((examples[field] for field in fields if field in examples), None):
            found.append(f"a {need} ({_cut(value, _LONGEST_VALUE)})")
        else:
            missing.append(need)
    report = f"has {_listed(found, 'and')}" if found else ""
    if missing:
        report += " but " * bool(found) + f"shows no {_listed(missing, 'or')}"
    return f"the line `{line}` {report}; {doubt or _remedy(line, 'stamp' in examples)}"


def _remedy(line: str, is_dated: bool) -> str:
    layout = 'template = "{stamp} {} {target} {result} {etime}"'
    if line.startswith("{"):
        layout = 'json = { stamp = "KEY", target = "KEY", result = "KEY", etime = "KEY" }'
    dates = "" if is_dated else ', `time_format = "%d.%m.%Y %H:%M:%S"`'
    return (
        "pass the server's own format string with --log-format, or describe the line in a file for "
        f'--format FILE.toml, with `unit = "ms"`{dates} and `{layout}`'
    )


def _cut(text: str, length: int) -> str:
    return printable(text[:length]) + "…" * (len(text) > length)


def _listed(items: list[str], word: str) -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else items[0]
