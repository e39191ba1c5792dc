"""The logs to follow when none is named."""

from argparse import Namespace

from lagscope.cli.inputs import inputs_of
from lagscope.model.inputs import Input


def logs_to_watch(args: Namespace, may_ask: bool) -> tuple[list[Input], list[str]]:
    """The inputs, and what the user should be told of how they were chosen."""
    return inputs_of(args), []
