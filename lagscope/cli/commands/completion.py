"""Completion scripts, derived by shtab from the definitions that parse the command line."""

from argparse import Action, ArgumentParser, Namespace, _SubParsersAction
from typing import get_args

import shtab

from lagscope.cli.fields import fields_of
from lagscope.cli.grammar import build_parser, command_parser
from lagscope.model.errors import UsageError
from lagscope.model.inputs import GroupKey
from lagscope.parsers.access import format_names

SHELLS = ("bash", "zsh")
_BY_METAVAR = {
    **dict.fromkeys(("LOG", "PATH", "RUN", "FILE", "PORT"), shtab.FILE),
    "DIR": shtab.DIRECTORY,
}
_BY_OPTION = {"by": (*get_args(GroupKey), "all"), "format": format_names()}
# shtab knows of no default command, yet `lagscope LOG` is the commonest line of all.
_FOR_THE_DEFAULT_COMMAND = {
    "bash": {"complete -o bashdefault": "complete -o bashdefault -o default"},
    "zsh": {
        "commands' _commands\n": "commands' _commands || _files\n",
        "    esac\n": "      *) _arguments -C -s $_shtab_lagscope_watch_options ;;\n      esac\n",
    },
}


def run(args: Namespace) -> int:
    shell = " ".join(args.paths)
    if shell not in SHELLS:
        raise UsageError(f"there is no completion for {shell}: name {' or '.join(SHELLS)}")
    print(script_for(shell))
    return 0


def script_for(shell: str) -> str:
    parser = build_parser()
    for action in command_parser("watch")._actions:  # the default command
        if action.option_strings and action.dest != "help":
            parser._add_action(action)
    _annotate(parser, "watch")
    script = shtab.complete(parser, shell)
    for generated, amended in _FOR_THE_DEFAULT_COMMAND[shell].items():
        script = script.replace(generated, amended)
    return script


def _annotate(parser: ArgumentParser, command: str) -> None:
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for name, each in action.choices.items():
                _annotate(each, name)
        elif action.dest == "fields":
            action.choices = fields_of(command)
        elif action.dest in _BY_OPTION and not action.choices:
            action.choices = _BY_OPTION[action.dest]
        else:
            _annotate_values(action)


def _annotate_values(action: Action) -> None:
    if action.metavar:  # shtab takes one name only, and leaves a colon in it for zsh to trip over
        name = action.metavar if isinstance(action.metavar, str) else action.metavar[0]
        action.metavar = name.replace(":", " ")
    if action.metavar == "SHELL":
        action.choices = SHELLS
    elif action.metavar in _BY_METAVAR:
        vars(action)["complete"] = _BY_METAVAR[action.metavar]
