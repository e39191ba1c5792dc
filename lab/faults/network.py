"""A network of the lab's own, where packets can be dropped without harm to anybody else."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.processes import LabError, program, run

_CLONE_NEWNET = 0x40000000


class Network:
    """Only to be had from `own_network`, so that no rule can reach the machine's firewall."""

    @contextmanager
    def losing(self, port: int, percent: int) -> Iterator[None]:
        nft = program("nft", "nftables")
        drop = f"numgen random mod 100 < {percent} drop"
        rules = f"""\
table inet lab {{
    chain loss {{
        type filter hook input priority 0
        tcp dport {port} {drop}
        tcp sport {port} {drop}
    }}
}}
"""
        run([nft, "-f", "-"], stdin=rules)
        try:
            yield
        finally:
            run([nft, "delete", "table", "inet", "lab"])


@contextmanager
def own_network() -> Iterator[Network]:
    """This process and all it starts see only a new loopback, which ends with them."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/self/ns/net").open() as original:
        if libc.unshare(_CLONE_NEWNET):
            why = os.strerror(ctypes.get_errno())
            raise LabError(f"cannot make a network namespace ({why}): run this as root")
        try:
            run([program("ip", "iproute2"), "link", "set", "lo", "up"])
            yield Network()
        finally:
            libc.setns(original.fileno(), _CLONE_NEWNET)
