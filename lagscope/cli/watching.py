"""What `watch` and `record` have in common."""

from argparse import Namespace
from collections.abc import Iterable, Sequence

from lagscope.cli.inputs import inputs_of, pids_of, ports_of, read_options
from lagscope.cli.replaying import run_options
from lagscope.cli.sinks import gadget_sinks, recording_sinks
from lagscope.cli.streams import NoticeOutbox
from lagscope.collector.live import LiveSession, Watch
from lagscope.collector.signals import signals
from lagscope.collector.sink import Sink
from lagscope.model.errors import UsageError
from lagscope.model.inputs import Input
from lagscope.model.observations import UNNAMED_SERVER
from lagscope.outputs.notices import Notices
from lagscope.sources.remote.piped import carrier_of

_SCREEN_BACKFILL_S = 900
_HOW_TO_NAME_A_LOG = "showing the host alone; to add a server: lagscope ACCESS_LOG [GC_LOG]"


def logs_to_watch(args: Namespace) -> tuple[list[Input], list[str]]:
    """The inputs, and what the user should be told of how they were chosen."""
    if args.paths:
        return inputs_of(args), []
    from lagscope.sources.discovery import find_servers

    found, options = find_servers(), read_options(args)
    usable = [server for server in found.servers if server.access_logs or server.gc_logs]
    inputs: list[Input] = []
    remarks = found.remarks
    for server in usable:
        logs = server.inputs(server.name if len(usable) > 1 else UNNAMED_SERVER, options)
        inputs += logs
        paths = ", ".join(each.path for each in logs)
        remarks.append(f"following {server.title} (pid {server.pid}): {paths}")
    if not usable:
        certain = not found.servers and not found.blind_spots
        remarks.append("no directory or web server is running: " * certain + _HOW_TO_NAME_A_LOG)
    return inputs, remarks


def open_watch(
    args: Namespace, inputs: Sequence[Input], sinks: Iterable[Sink] = (), *, screen: bool = False
) -> LiveSession:
    if not screen:
        outbox = NoticeOutbox()
        sinks = [*sinks, Notices(outbox.write), outbox]
    if args.no_host and not inputs:
        raise UsageError("--no-host leaves nothing to watch: name a log")
    default_backfill_s = _SCREEN_BACKFILL_S if screen else 0
    recording, resume = recording_sinks(args, inputs, lambda: session, screen=screen)
    pids = pids_of(args, inputs)
    local = [each for each in inputs if each.server not in pids and not args.no_host]
    carriers = {each.server: carrier for each in local if (carrier := carrier_of(each.path))}
    watch = Watch(
        inputs,
        pids=pids,
        backfill_s=default_backfill_s if args.backfill is None else args.backfill,
        duration_s=args.duration,
        loopback=args.loopback,
        resume=resume,
        ports=ports_of(args, inputs),
        stacks=args.stacks,
        samples_host=not args.no_host,
        unsampled=carriers.keys(),
        by_pod=args.pods and bool(inputs),
    )
    options = run_options(args, inputs)._replace(charts=screen, outliers=screen)
    gadgets = gadget_sinks(args, lambda text: session.engine.warn(text))
    session: LiveSession = LiveSession(watch, options, [*recording, *gadgets, *sinks])
    for carrier in dict.fromkeys(carriers.values()):
        session.engine.warn(
            f"the piped log comes from {carrier}, so this machine's counters are not used: "
            "to get its own host's, name it as HOST:PATH, or use --shell"
        )
    return session


def run_watch(session: LiveSession, remarks: Iterable[str]) -> None:
    """Run until the input ends, the pipe closes or a signal comes. All that was read is output."""
    for remark in remarks:
        session.engine.warn(remark)
    with signals.calling(session.request_stop):
        session.run()
