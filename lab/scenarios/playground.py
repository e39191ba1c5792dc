"""A loaded OpenDJ to look at."""

import shlex
from pathlib import Path

from lab.load.clients import clients
from lab.load.generator import Load
from lab.load.ldap import search_unindexed
from lab.load.timings import percentile_ms
from lab.processes import words
from lab.product import LAGSCOPE
from lab.report import conclude, equal, progress
from lab.servers.opendj import Options, opendj


def playground(folder: Path, options: Options, load: Load) -> bool:
    with opendj(folder / "logs", options) as server:
        search_unindexed(server.port, 1)  # fills the entry cache
        with clients(server, load, folder) as busy:
            print(f"Watch it:         {shlex.join(words([LAGSCOPE, *server.logs]))}")
            print(f"Force a full GC:  jcmd {server.pid} GC.run", flush=True)
            progress(f"loading it for {load.seconds:g} s; Ctrl+C stops it sooner")
            timings = busy.wait()
    p99, peak = (percentile_ms(timings.answers, percent) for percent in (99, 100))
    print(f"\n{timings.count} answers; p99 {p99:.1f} ms, peak {peak:.1f} ms.\n")
    return conclude([equal("Failed requests", timings.failures, 0)])
