"""The actions that write something: dumps, and the copy of a verdict."""

import os
from math import ceil, floor
from pathlib import Path
from typing import TYPE_CHECKING

from lagscope.model.errors import CannotWrite, UsageError
from lagscope.model.inputs import Window
from lagscope.model.outliers import Outlier
from lagscope.model.text import bytes_text
from lagscope.outputs.times import local_time, window_text
from lagscope.outputs.verdict import verdict_text
from lagscope.tui.state.forms import YES, Field, Form
from lagscope.tui.state.screen_state import Notice, State
from lagscope.tui.state.typed_times import typed_time

if TYPE_CHECKING:
    from lagscope.outputs.dump import DumpResult

DUMP_JOB = "dump"
_AROUND_OUTLIER_S = 60


def dump(state: State) -> None:
    _start_dump(state, _dump_window(state), state.options.dump_dir, state.options.redact)


def ask_dump(state: State) -> None:
    def accept(since: str, until: str, place: str, redact: str) -> None:
        span, zone = state.viewport.span, state.zone
        # An untouched field keeps its moment, even in the hour that the clocks repeat.
        start, end = (
            shown.get(text) or typed_time(text, state.viewport.moment, span, zone)
            for text in (since, until)
        )
        window = Window(floor(start), ceil(end)).within(span)
        if window.start >= window.end:
            raise UsageError(f"From must be before To, and within {window_text(span, zone)}")
        target = Path(os.path.expanduser(place))  # noqa: PTH111 - Path's raises for a wrong name
        _start_dump(state, window, target, redact == YES)

    window = _dump_window(state)
    texts = [f"{local_time(each, state.zone):%Y-%m-%d %T}" for each in window]
    shown = dict(zip(texts, window, strict=True))
    fields = [
        Field("From", texts[0]),
        Field("To", texts[1]),
        Field("Place", str(state.options.dump_dir)),
        Field("Redact", YES if state.options.redact else "", is_switch=True),
    ]
    state.form = Form(
        "Dump", "Place is a directory or a new file. Space switches Redact.", fields, accept
    )


def copy_verdict(state: State) -> None:
    """Also to a file, because a terminal may ignore the request to copy without saying so."""
    outlier = state.shown_outlier
    if outlier is None:
        state.tell("No outlier is selected, so there is no verdict to copy.")
        return
    stem = f"lagscope-verdict-{local_time(outlier.start, state.zone):%Y%m%d-%H%M%S}"

    def write() -> tuple[str, Notice]:
        shown = _redacted(state, outlier) if state.options.redact else outlier
        text = verdict_text(shown, state.zone)
        try:
            path = _write_new(state.options.dump_dir, stem, text)
        except CannotWrite as error:
            return text, Notice(f"Sent to the clipboard, but {error}", is_problem=True)
        return text, Notice(f"Sent to the clipboard, and saved as {path}")

    def done(written: tuple[str, Notice]) -> None:
        state.clipboard, state.notice = written

    state.jobs.start(stem, write, done, state.complain)


def _redacted(state: State, outlier: Outlier) -> Outlier:
    from lagscope.outputs.redaction.observations import Redactor
    from lagscope.outputs.redaction.standins import any_key
    from lagscope.outputs.redaction.verdicts import judged_again

    return judged_again(state.session, outlier, Redactor(any_key()))


def _dump_window(state: State) -> Window:
    if state.viewport.chosen:
        return state.viewport.chosen.within(state.viewport.span)
    outlier = state.shown_outlier
    if not outlier or not (outlier.ongoing or outlier is state.table.selected):
        return state.viewport.visible
    around = Window(floor(outlier.start), ceil(outlier.end))
    loaded = state.view.span or state.viewport.span
    return around.widened(_AROUND_OUTLIER_S, _AROUND_OUTLIER_S).within(loaded)


def _start_dump(state: State, window: Window, target: Path, redact: bool) -> None:
    def write() -> "DumpResult":
        # It brings the report and the archive with it, which the first frame should not wait for.
        from lagscope.outputs.dump import write_dump

        return write_dump(state.session, window, target, redact=redact, zone=state.zone)

    def done(result: "DumpResult") -> None:
        state.dumps.append(result.path)
        facts = [bytes_text(result.size_bytes), when, *["redacted"] * redact]
        state.tell(" ".join([f"Dumped to {result.path} ({', '.join(facts)})", *result.notes]))

    def failed(reason: str) -> None:
        state.complain(f"No dump: {reason.replace('no dump written: ', '', 1)}")

    if state.jobs.is_running(DUMP_JOB):
        state.complain("The last dump is still being written.")
        return
    when = window_text(window, state.zone, dated=False)
    state.tell(f"Dumping {when}…")
    state.jobs.start(DUMP_JOB, write, done, failed)


def _write_new(folder: Path, stem: str, text: str) -> Path:
    from lagscope.outputs.dump.placing import draft_in, numbered, publish

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with draft_in(folder) as draft:
            draft.write_text(text, encoding="utf-8")
            return publish(draft, numbered(folder / f"{stem}.txt"))
    except OSError as error:
        reason = f"cannot write in {folder}: {error.strerror}; choose another with --dump-dir"
        raise CannotWrite(reason) from None
