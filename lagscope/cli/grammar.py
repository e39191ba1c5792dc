"""The commands, and the parsing of a command line."""

import os
import re
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, NoReturn

from lagscope.cli import options as o
from lagscope.cli.configuration import configured_arguments
from lagscope.cli.fields import check_fields
from lagscope.cli.values import nearest
from lagscope.model.errors import UsageError


class Command(NamedTuple):
    """Its code is `run(args)` in the module of the same name under `commands`."""

    summary: str
    paths: tuple[str, str, str] | None  # name, how many, help
    options: tuple[Callable[[ArgumentParser], None], ...]
    examples: tuple[str, ...]


_LOGS = ("LOG", "*", "access, GC or error logs, or - for standard input; NAME=LOG names a server")
_PATHS = (
    "PATH",
    "+",
    "logs, sysstat or CSV files, recordings, dumps, or -; NAME=PATH names a server",
)
_DUMPING = (o.dump_directory, o.redacting)

COMMANDS = {
    "watch": Command(
        "follow logs and sample this host (the default command)",
        _LOGS,
        (o.screen, o.threshold, *_DUMPING, o.record_behind, o.reading, o.following, o.unattended),
        (
            "lagscope",
            "lagscope logs/access logs/gc.log",
            "lagscope watch logs/access --output brief --interval 10s",
            "lagscope watch logs/access --output csv --duration 3s",
        ),
    ),
    "replay": Command(
        "look back through old logs, recordings and dumps",
        _PATHS,
        (o.screen, o.playing, o.threshold, *_DUMPING, o.window, o.reading),
        (
            "lagscope replay logs/ sar.csv",
            "lagscope replay logs/access --from -1m --output jsonl",
            "lagscope replay logs/access --interval 1m --fields time,ops,errors,p99_ms",
        ),
    ),
    "outliers": Command(
        "list slowdowns, stalls and error bursts, with their causes",
        _PATHS,
        (o.table, o.explaining, o.threshold, o.window, o.reading),
        ("lagscope outliers logs/ sar.csv", "lagscope outliers logs/ --threshold 500 --explain"),
    ),
    "summary": Command(
        "totals for the whole input, and what limited throughput",
        _PATHS,
        (o.table, o.warm_up, o.window, o.reading),
        ("lagscope summary logs/ sar.csv", "lagscope summary logs/access --where op=SEARCH"),
    ),
    "top": Command(
        "where the time goes: by request, client, status and more",
        _PATHS,
        (o.table, o.ranking, o.window, o.reading),
        (
            "lagscope top logs/access",
            "lagscope top logs/access --by client --sort errors --from -1m",
            "lagscope top logs/access --by all",
        ),
    ),
    "dump": Command(
        "save a window as one zip file, for a ticket",
        _PATHS,
        (o.dump_file, o.redacting, o.threshold, o.window, o.reading),
        ("lagscope dump logs/ --from 05:34 --to 05:35 --redact --out incident.zip",),
    ),
    "record": Command(
        "watch without a screen, and keep everything for replay",
        _LOGS,
        (o.record_directory, o.threshold, *_DUMPING, o.reading, o.following, o.unattended),
        (
            "lagscope record logs/access logs/gc.log --dir recording --max-age 7d",
            "lagscope record --dir baseline -- sleep 3",
        ),
    ),
    "compare": Command(
        "what changed between two runs, or at one moment",
        (
            "RUN",
            "+",
            "the run before, then the later ones: a log, directory, recording or dump each",
        ),
        (o.comparing, o.warm_up, o.window, o.reading),
        ("lagscope compare before/ after/", "lagscope compare logs/access --split -1m --by shape"),
    ),
    "doctor": Command(
        "show how logs are read, and what to switch on for more",
        _LOGS,
        (o.reading, o.process),
        ("lagscope doctor", "lagscope doctor logs/access logs/gc.log"),
    ),
    "demo": Command(
        "play a real recorded incident",
        None,
        (o.incident, o.screen, o.playing, o.threshold, *_DUMPING),
        ("lagscope demo", "lagscope demo web"),
    ),
    "completion": Command(
        "print the completion script for a shell",
        ("SHELL", "+", "bash or zsh"),
        (),
        ("lagscope completion bash",),
    ),
}
# What other tools call the same thing.
_OTHER_WORDS = {
    "version": "--version",
    **dict.fromkeys(("follow", "tail", "monitor"), "watch"),
    **dict.fromkeys(("analyze", "analyse", "explain", "why", "incidents"), "outliers"),
    **dict.fromkeys(("stats", "summarize"), "summary"),
    "diff": "compare",
    "report": "dump",
    **dict.fromkeys(("check", "status"), "doctor"),
    **dict.fromkeys(("open", "view", "show", "play"), "replay"),
}
_OTHER_FLAGS = {
    **dict.fromkeys(("--since", "--start", "--after"), "--from"),
    **dict.fromkeys(("--until", "--end", "--before"), "--to"),
    **dict.fromkeys(("--filter", "--grep"), "--where"),
    **dict.fromkeys(("--columns", "--field"), "--fields"),
    **dict.fromkeys(("-n", "--top"), "--limit"),
    "--last": "--from -10m",
    "--json": "--output jsonl",
    "--csv": "--output csv",
    "--brief": "--output brief",
    "-o": "--output",
    "--utc": "--tz UTC",
}
_TOP_LEVEL_FLAGS = ("-h", "--help", "--version")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        missing = message.partition("arguments are required: ")[2]
        if missing and (command := COMMANDS.get(self.prog.removeprefix("lagscope "))):
            raise UsageError(f"{missing} is missing; for example: {command.examples[0]}")
        raise UsageError(f"{message.removeprefix('argument ')} (see {self.prog} --help)")


def build_parser() -> ArgumentParser:
    """The whole command line, for help, the manual page and completion."""
    parser = _Parser(
        prog="lagscope",
        description="Why was it slow just then? Reads a server's access log, finds slowdowns,\n"
        "stalls and bursts of errors, and names the cause of each: a back end, a lock,\n"
        "a JVM pause, or the host's CPU, disk, memory or network.",
        epilog=_examples(
            ["lagscope demo", *COMMANDS["watch"].examples[:2], "lagscope replay --help"]
        ),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and the scanner")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name, command in COMMANDS.items():
        _define(commands.add_parser(name, help=command.summary), name)
    return parser


def command_parser(name: str) -> ArgumentParser:
    return _define(_Parser(prog=f"lagscope {name}"), name)


def parse(arguments: Sequence[str]) -> Namespace:
    if list(arguments[:1]) == ["help"] and not os.path.lexists("help"):
        arguments = [*(each for each in arguments[1:2] if each in COMMANDS), "--help"]
    if arguments and arguments[0] in _TOP_LEVEL_FLAGS:
        return build_parser().parse_args(arguments[:1])
    name, rest = _command_of(arguments)
    program: list[str] = []
    if name == "record" and "--" in rest:
        rest, program = rest[: rest.index("--")], rest[rest.index("--") + 1 :]
    parser = command_parser(name)
    rest = [*configured_arguments(name, rest, _flags_by_command), *_with_signed_values(rest)]
    args, unknown = parser.parse_known_intermixed_args(rest)
    if name not in arguments[:1] and args.paths:
        _check_first_log(args.paths[0])
    if unknown:
        parser.error(_complaint(unknown[0], name))
    args.command, args.program = name, program
    if getattr(args, "fields", None):
        check_fields(args)
    return args


def _define(parser: ArgumentParser, name: str) -> ArgumentParser:
    command = COMMANDS[name]
    parser.description = command.summary[0].upper() + command.summary[1:] + "."
    parser.epilog = _examples(command.examples)
    parser.formatter_class = RawDescriptionHelpFormatter
    parser.allow_abbrev = False  # or any new option could break a script
    parser.usage = "%(prog)s [options]"
    if command.paths:
        metavar, count, text = command.paths
        parser.add_argument("paths", metavar=metavar, nargs=count, help=text)
        parser.usage += f" [{metavar} ...]" if count == "*" else f" {metavar} ..."
    if name == "record":
        parser.usage += " --dir DIR [-- COMMAND ...]"
    for define in (*command.options, o.common):
        define(parser)
    return parser


def _examples(lines: Iterable[str]) -> str:
    return "examples:\n" + "\n".join(f"  {line}" for line in lines)


def _command_of(arguments: Sequence[str]) -> tuple[str, list[str]]:
    if arguments and arguments[0] in COMMANDS:
        return arguments[0], list(arguments[1:])
    return "watch", list(arguments)


def _check_first_log(word: str) -> None:
    """Refuse what looks like a mistyped command, or it would be waited for as a missing log."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z-]*", word) or os.path.lexists(word):
        return
    if word in COMMANDS:
        raise UsageError(f"the command comes before its options: lagscope {word} [options]")
    typed, known = word.lower(), {name: name for name in (*COMMANDS, "help")} | _OTHER_WORDS
    jumbled = (name for name in known if sorted(name) == sorted(typed))
    begun = (name for name in COMMANDS if name.startswith(typed) and len(typed) > 2)
    if meant := next(jumbled, None) or next(begun, None) or nearest(typed, [*COMMANDS, "help"]):
        raise UsageError(
            f"{word} is neither a command nor a file: did you mean lagscope {known[meant]}?"
        )


def _with_signed_values(arguments: Sequence[str]) -> list[str]:
    """argparse takes the -10m of `--from -10m` for an option, unless they are joined."""
    joined: list[str] = []
    for argument in arguments:
        if re.match(r"-\d", argument) and joined and re.fullmatch(r"--[\w-]+", joined[-1]):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _flags_by_command() -> dict[str, set[str]]:
    return {name: set(command_parser(name)._option_string_actions) for name in COMMANDS}


def _complaint(argument: str, command: str) -> str:
    flag, flags = argument.partition("=")[0], _flags_by_command()
    if not flag.startswith("-"):
        return f"unexpected argument {argument}"
    if owners := [name for name in flags if flag in flags[name]]:
        return f"{flag} is an option of {', '.join(owners)}, not of {command}"
    if flag in ("-f", "--follow"):
        return f"unknown option {flag}: lagscope LOG follows a log without it"
    meant = _OTHER_FLAGS.get(flag)
    if not meant or meant.split()[0] not in flags[command]:
        meant = nearest(flag, flags[command])
    return f"unknown option {flag}" + (f": did you mean {meant}?" if meant else "")
