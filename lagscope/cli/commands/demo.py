from argparse import Namespace
from pathlib import Path

import lagscope
from lagscope.cli.commands import replay
from lagscope.cli.grammar import command_parser


def run(args: Namespace) -> int:
    incident = Path(lagscope.__file__).with_name("demo.zip")
    defaults = command_parser("replay").parse_args([str(incident)])
    return replay.run(Namespace(**vars(defaults) | vars(args)))
