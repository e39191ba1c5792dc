"""The recorder, hooks, metrics and station. Each is imported only when it is asked for."""

import os
import time
from argparse import Namespace
from collections.abc import Callable, Sequence

from lagscope.cli.inputs import inputs_of
from lagscope.collector.session import Session
from lagscope.collector.sink import Sink
from lagscope.model.errors import CannotWrite, UsageError
from lagscope.model.inputs import Input
from lagscope.model.observations import Bookmark, Origin

_LEAST_SIZE = 10_000


def recording_sinks(
    args: Namespace, inputs: Sequence[Input], session: Callable[[], Session], *, screen: bool
) -> tuple[list[Sink], dict[Origin, Bookmark]]:
    """The sinks, and where an earlier recording into the same directory left off."""
    for flag, size in (("--max-size", args.max_size), ("--dump-max-size", args.dump_max_size)):
        if size is not None and size < _LEAST_SIZE:
            raise UsageError(f"{flag} leaves no room for anything: give it a unit, as in 500MB")
    commands = args.on_outlier or args.on_start
    key = _redaction_key() if args.redact and (args.record_dir or commands) else None
    hooks = _hooks(args, session, key, screen) if args.dump_over is not None or commands else []
    if not args.record_dir:
        return hooks, {}
    from lagscope.outputs.recorder import Recorder
    from lagscope.recording.store import DEFAULT_MAX_BYTES, Caps

    caps = Caps(args.max_size or DEFAULT_MAX_BYTES, args.max_age)
    recorder = Recorder(args.record_dir, inputs, caps, key=key)
    recorder.warn = lambda text: session().engine.warn(text)
    return [recorder, *hooks], recorder.bookmarks


def _hooks(
    args: Namespace, session: Callable[[], Session], key: bytes | None, screen: bool
) -> list[Sink]:
    from lagscope.outputs.hooks import AutoDump, OutlierCommand, StartCommand

    hooks: list[AutoDump | OutlierCommand] = []
    if args.dump_over is not None:
        directory = args.dump_dir
        if not (directory.is_dir() and os.access(directory, os.W_OK)):
            raise CannotWrite(f"{directory}: --dump-over cannot write there; set --dump-dir")
        hooks.append(
            AutoDump(
                session,
                args.dump_over,
                directory,
                redact=args.redact,
                zone=args.tz,
                max_bytes=args.dump_max_size,
            )
        )
    if args.on_outlier:
        hooks.append(OutlierCommand(session, args.on_outlier, key=key, zone=args.tz))
    if args.on_start:
        hooks.append(StartCommand(session, args.on_start, key=key, zone=args.tz))
    if screen and args.backfill is None:
        for hook in hooks:
            hook.since = time.time()
    return list(hooks)


def _redaction_key() -> bytes:
    from lagscope.outputs.redaction.standins import key_path, lasting_key

    try:
        return lasting_key()
    except OSError as error:
        raise CannotWrite(
            f"{key_path()}: cannot keep the key for --redact there: {error.strerror}; "
            "set XDG_STATE_HOME to a directory you may write to"
        ) from None


def gadget_sinks(args: Namespace, warn: Callable[[str], None]) -> list[Sink]:
    """`warn` is not called before the session runs."""
    sinks: list[Sink] = []
    if args.station:
        sinks.append(_station(args, warn))
    elif args.station_map:
        raise UsageError("--station-map needs the board's port too: add --station /dev/ttyACM0")
    if args.metrics is not None:
        from lagscope.outputs.metrics.exporter import Exporter, endpoint_of

        sinks.append(Exporter(endpoint_of(args.metrics)))
    return sinks


def _station(args: Namespace, warn: Callable[[str], None]) -> Sink:
    from lagscope.outputs.station.driver import Station
    from lagscope.outputs.station.wiring import BARE_BOARD, read_wiring

    wiring = read_wiring(args.station_map) if args.station_map else BARE_BOARD
    if wiring.server and args.paths and all(wiring.server != log.server for log in inputs_of(args)):
        raise UsageError(
            f"{args.station_map}: no server is called {wiring.server!r}: "
            f"name its logs as {wiring.server}=LOG, or remove that line"
        )
    return Station(args.station, wiring, warn)
