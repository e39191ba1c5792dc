"""Puts a dump together."""

import errno
import tempfile
from contextlib import suppress
from datetime import tzinfo
from functools import partial
from os.path import lexists
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from lagscope.collector.replay import ReplaySession
from lagscope.collector.session import Session
from lagscope.model.errors import CannotWrite, UnusableInput
from lagscope.model.inputs import ALL_TIME, Window
from lagscope.model.text import duration_text
from lagscope.outputs.dump.checksum import Checksum, Replayed
from lagscope.outputs.dump.cutting import Cut, new_member
from lagscope.outputs.dump.findings import outliers_to_report
from lagscope.outputs.dump.placing import UNATTENDED_MARK, check_room, draft_in, numbered, publish
from lagscope.outputs.redaction.observations import Redactor
from lagscope.outputs.redaction.standins import any_key
from lagscope.outputs.report.facts import Facts, find_facts
from lagscope.outputs.report.markdown import summary_markdown
from lagscope.outputs.report.page import report_html
from lagscope.outputs.rows import OUTLIER_COLUMNS, outlier_row
from lagscope.outputs.tables import whole_table
from lagscope.outputs.times import local_time
from lagscope.recording.dumps import MANIFEST_MEMBER

# A live session hands its past over in no useful order, so all of it is in memory at once.
LONGEST_LIVE_WINDOW_S = 6 * 3600
LARGE_LOG_BYTES = 1_000_000
_REMEDIES = {
    errno.ENOSPC: "free some space, or dump to another disk",
    errno.EDQUOT: "free some space, or dump to another disk",
    errno.EFBIG: "narrow the window",
    errno.EEXIST: "a dump never replaces a file, so choose another name",
    errno.ENOENT: "create the directory first",
}
_REDACTED = "Redacted: names, addresses and values are replaced by keyed stand-ins."


class _CountsDiffer(Exception):
    """The raw lines do not give the same seconds as the logs, as when their layout changes."""


class DumpResult(NamedTuple):
    path: Path
    size_bytes: int
    notes: tuple[str, ...]  # what the dump lacks, in sentences


def write_dump(
    session: Session,
    window: Window,
    target: Path,
    *,
    redact: bool,
    zone: tzinfo | None,
    unattended: bool = False,
) -> DumpResult:
    """`target` is a directory or a new file. An open end of the window is the input's own.

    It takes as long as replaying the window. Raises `CannotWrite`, and leaves nothing behind.
    An `unattended` one is given up when the disk is nearly full.
    """
    try:
        write = partial(
            _write, session, _bounded(session, window), target, redact, zone, unattended
        )
        if window == ALL_TIME and not redact and _is_of_large_logs(session):
            with suppress(_CountsDiffer, UnusableInput):
                return write(counted_from_raw=True)
        return write(counted_from_raw=False)
    except UnusableInput as error:
        raise CannotWrite(f"no dump written: {error}") from None
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "choose a place you may write to")
        raise CannotWrite(
            f"{target}: no dump written: {error.strerror or error}; {remedy}"
        ) from None


def _is_of_large_logs(session: Session) -> bool:
    """Their raw lines are then read again, which is far quicker than storing every second."""
    if not isinstance(session, ReplaySession) or session.options.filtered:
        return False
    return session.access_log_bytes >= LARGE_LOG_BYTES


def _bounded(session: Session, window: Window) -> Window:
    span = session.snapshot.span or window
    length_s = min(window.end, span.end) - max(window.start, span.start)
    if session.live and length_s > LONGEST_LIVE_WINDOW_S:
        raise UnusableInput(
            f"a live window can be at most {duration_text(1000 * LONGEST_LIVE_WINDOW_S)} long; "
            "zoom in, or run lagscope dump on the logs or on a recording"
        )
    return window


def _write(
    session: Session,
    window: Window,
    target: Path,
    redact: bool,
    zone: tzinfo | None,
    unattended: bool,
    counted_from_raw: bool,
) -> DumpResult:
    is_directory = target.is_dir()
    if not is_directory and lexists(target):
        raise FileExistsError(errno.EEXIST, "it exists")
    with draft_in(target if is_directory else target.parent) as draft:
        with ZipFile(draft, "w") as archive:
            archive.comment = UNATTENDED_MARK if unattended else b""
            redactor = Redactor(any_key()) if redact else None
            check = partial(check_room, draft.parent) if unattended else lambda: None
            cut = Cut(session, window, redactor, check, counted_from_raw)
            manifest = cut.write(archive)
            with new_member(archive, MANIFEST_MEMBER) as write:
                write(manifest.written())
        notes = [*([_REDACTED] if redact else []), *manifest.notes]
        replayed = _add_findings(draft, notes, zone, session, redactor, counted_from_raw)
        if counted_from_raw and replayed != cut.left_to_raw:
            raise _CountsDiffer
        stamp = local_time(manifest.window.start, zone).strftime("%Y%m%d-%H%M%S")
        path = publish(
            draft, numbered(target / f"lagscope-{stamp}.zip") if is_directory else [target]
        )
    return DumpResult(path, path.stat().st_size, manifest.notes)


def _add_findings(
    draft: Path,
    notes: list[str],
    zone: tzinfo | None,
    session: Session,
    redactor: Redactor | None,
    is_large: bool,
) -> Checksum:
    """Returns that of the operations that its raw lines gave."""
    replayed = Replayed()
    with tempfile.SpooledTemporaryFile(4 << 20, dir=str(draft.parent)) as seconds:
        facts = find_facts(draft, notes, zone, lambda text: seconds.write(text.encode()), replayed)
        if not seconds.tell():
            raise UnusableInput("there is nothing in that window: check the date and --tz")
        seconds.seek(0)
        outliers = outliers_to_report(session, facts.window, facts.outliers, redactor)
        facts = facts._replace(outliers=outliers)
        with ZipFile(draft, "a") as archive:
            with new_member(archive, "seconds.csv", is_large) as write:
                while block := seconds.read(1 << 20):
                    write(block)
            for name, text in _texts(facts).items():
                with new_member(archive, name) as write:
                    write(text.encode())
    return replayed.checksum


def _texts(facts: Facts) -> dict[str, str]:
    outliers = [outlier_row(each, facts.zone) for each in facts.outliers]
    texts = {
        "outliers.csv": whole_table("csv", OUTLIER_COLUMNS, outliers),
        "summary.md": summary_markdown(facts),
        "report.html": report_html(facts),
    }
    settings = [
        {"setting": key, "value": value, "server": server.name}
        for server in facts.servers
        if server.settings
        for key, value in server.settings.values.items()
    ]
    if settings:
        texts["settings.csv"] = whole_table("csv", ("setting", "value", "server"), settings)
    return texts
