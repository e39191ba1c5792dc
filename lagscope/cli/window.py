"""What --from and --to mean for a given input."""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Sequence
from datetime import datetime, time, timedelta, tzinfo
from math import ceil, floor, inf

from lagscope.cli import values
from lagscope.collector.merging import merged
from lagscope.model.blocks import Block
from lagscope.model.errors import UsageError
from lagscope.model.inputs import Input, Window
from lagscope.outputs.times import iso_second, local_time, time_of_day
from lagscope.sources.opening import open_inputs


def depends_on_input(args: Namespace) -> bool:
    texts = filter(None, (args.since, args.until))
    return any(text.startswith("-") or time_of_day(text) for text in texts)


def window_of(args: Namespace, inputs: Sequence[Input]) -> Window:
    """In whole seconds."""
    input_end = _end_of(inputs) if depends_on_input(args) else inf
    start, end = -inf, inf
    if args.since:
        start = floor(_moment("--from", args.since, input_end - 1, input_end, args.tz))
    if args.until:
        # A time of day comes after --from, even past midnight or past the end of the input.
        latest = start + 86_400 if args.since else max(input_end, _start_of(inputs, args) + 86_400)
        end = ceil(_moment("--to", args.until, latest, input_end, args.tz))
    if start >= end:
        since, until = (iso_second(each, args.tz) for each in (start, end))
        raise UsageError(f"--from ({since}) must be before --to ({until})")
    return Window(start, end)


def moment_of(flag: str, text: str, inputs: Sequence[Input], zone: tzinfo | None) -> int:
    """Parse the time of another option, such as --split, in the same way as --from."""
    input_end = _end_of(inputs) if text.startswith("-") or time_of_day(text) else inf
    return floor(_moment(flag, text, input_end - 1, input_end, zone))


def _moment(flag: str, text: str, latest: float, input_end: float, zone: tzinfo | None) -> float:
    try:
        if text.startswith("-"):
            return input_end + values.signed_duration(text)
        if of_day := time_of_day(text):
            return _latest_occurrence(of_day, latest, zone)
        return values.instant(text, zone)
    except ArgumentTypeError:
        raise UsageError(
            f"{flag} {text} is not a time: write it like 2026-03-05T09:00:00, 09:00 or -10m"
        ) from None


def _latest_occurrence(of_day: time, latest: float, zone: tzinfo | None) -> float:
    today = local_time(latest, zone).date()
    candidates = (
        datetime.combine(day, of_day, zone).replace(fold=fold).timestamp()
        for day in (today, today - timedelta(days=1))
        for fold in (0, 1)
    )
    return max(each for each in candidates if each <= latest)


def _end_of(inputs: Sequence[Input]) -> float:
    archives = open_inputs(inputs)
    try:
        ends = [
            archive.own_window.end - 1 if archive.own_window else archive.last_time()
            for archive in archives
        ]
    finally:
        for archive in archives:
            archive.close()
    if not (known := [end for end in ends if end is not None]):
        raise UsageError("the input does not show where it ends: give --from and --to with a date")
    return floor(max(known)) + 1


def _start_of(inputs: Sequence[Input], args: Namespace) -> float:
    """Where the input begins. This is needed only when `--to` is a time of day without `--from`."""
    if not time_of_day(args.until):
        return -inf
    for batch, _ in merged(open_inputs(inputs), inf):
        for observation in batch:
            if isinstance(observation, Block):
                return observation.start
            if (epoch := getattr(observation, "epoch", None)) is not None:
                return float(epoch)
    return -inf
