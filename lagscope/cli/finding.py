"""The logs to follow when none is named."""

from argparse import Namespace

from lagscope.cli.inputs import inputs_of, read_options
from lagscope.model.inputs import Input
from lagscope.model.observations import UNNAMED_SERVER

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
