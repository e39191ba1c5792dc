from argparse import Namespace
from pathlib import Path

import lagscope
from lagscope.cli.commands import replay
from lagscope.cli.grammar import command_parser
from lagscope.cli.options import DEMOS


def run(args: Namespace) -> int:
    incident = Path(lagscope.__file__).with_name(f"demo-{args.incident}.zip")
    defaults = command_parser("replay").parse_args([str(incident)])
    offers = [
        f"`lagscope demo {name}` plays an incident on {what}"
        for name, what in DEMOS.items()
        if name != args.incident
    ]
    return replay.run(Namespace(**vars(defaults) | vars(args)), offers)
