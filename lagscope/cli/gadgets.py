"""--metrics and --station. Their libraries are imported only when they are asked for."""

from argparse import Namespace
from collections.abc import Callable

from lagscope.cli.inputs import inputs_of
from lagscope.collector.sink import Sink
from lagscope.model.errors import UsageError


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
