"""The choice between the two executors."""

import os
from contextlib import suppress
from importlib import import_module
from typing import Literal

from lagscope.parsers.access.fields import FieldReader
from lagscope.parsers.access.plan import Executor, ScanPlan
from lagscope.parsers.access.portable import PortableExecutor

_MOST_THREADS = 4  # beyond this, the part that goes in file order is what takes the time


def kernel_name() -> Literal["native", "portable"]:
    if os.environ.get("LAGSCOPE_PORTABLE", "") not in ("", "0"):
        return "portable"
    try:
        import_module("lagscope.parsers.access._kernel")
    except ImportError:  # installed without a Rust compiler
        return "portable"
    return "native"


def executor_for(plan: ScanPlan, reader: FieldReader, following: bool) -> Executor:
    """A followed log is scanned by one thread, so as to leave the server's cores alone."""
    if kernel_name() == "native":
        from lagscope.parsers.access.native import NativeExecutor
        from lagscope.parsers.access.steps import BeyondKernel

        with suppress(BeyondKernel):
            return NativeExecutor(plan, 1 if following else min(_usable_cores(), _MOST_THREADS))
    return PortableExecutor(plan, reader)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
