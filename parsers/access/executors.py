"""The choice between the two executors."""

from typing import Literal

from lagscope.parsers.access.fields import FieldReader
from lagscope.parsers.access.plan import Executor, Plan
from lagscope.parsers.access.portable import PortableExecutor


def kernel_name() -> Literal["native", "portable"]:
    return "portable"


def executor_for(plan: Plan, reader: FieldReader, following: bool) -> Executor:
    return PortableExecutor(plan, reader)
