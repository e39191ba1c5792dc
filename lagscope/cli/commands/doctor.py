import shutil
from argparse import Namespace

from lagscope.cli.inputs import inputs_of, pids_of, ports_of, read_options
from lagscope.cli.streams import write_data
from lagscope.model.observations import UNNAMED_SERVER
from lagscope.outputs.doctor import Findings, doctor_report
from lagscope.parsers.access import kernel_name
from lagscope.sources.checkup import check_host, check_logs
from lagscope.sources.discovery import find_servers
from lagscope.sources.host.devices import usb_serial_ports
from lagscope.sources.host.server import Watched
from lagscope.sources.remote.paths import host_name_in, path_of

_WIDEST = 110


def run(args: Namespace) -> int:
    discovery = None if args.paths else find_servers()
    if discovery is None:
        inputs = inputs_of(args)
        pids: dict[str, int | None] = dict.fromkeys(each.server for each in inputs)
    else:
        options = read_options(args)
        inputs = [each for found in discovery.servers for each in found.inputs(found.name, options)]
        pids = {found.name: found.pid for found in discovery.servers} or {UNNAMED_SERVER: None}
    pids |= pids_of(args, inputs)
    ports = ports_of(args, inputs)
    watched = {
        name: Watched(
            tuple(each.path for each in inputs if each.server == name), pid, ports.get(name, ())
        )
        for name, pid in pids.items()
    }
    # The report has room for one host: the first input's.
    hosts = {each.server: host_name_in(each.path) for each in reversed(inputs)}
    host = hosts[inputs[0].server] if inputs else None
    watched = {name: each for name, each in watched.items() if hosts.get(name) == host}
    logs, failures = check_logs(inputs)
    findings = Findings(
        kernel_name(),
        discovery,
        logs,
        [str(failure) for failure in failures],
        check_host(watched, path_of(host or "/")),
        usb_serial_ports() if discovery else None,
    )
    write_data(doctor_report(findings, min(shutil.get_terminal_size((100, 24)).columns, _WIDEST)))
    if failures and args.paths:
        raise failures[0]
    return 0
