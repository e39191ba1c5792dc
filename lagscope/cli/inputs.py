"""From what was typed to the inputs of a run."""

import glob
import os
import re
import shlex
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from lagscope.cli import values
from lagscope.cli.options import ETIME_UNITS, STAMP_MARKS
from lagscope.cli.streams import say
from lagscope.model.errors import UnusableInput, UsageError
from lagscope.model.inputs import STANDARD_INPUT, Input, ReadOptions
from lagscope.model.observations import UNNAMED_SERVER
from lagscope.model.where import Where
from lagscope.sources.remote.addresses import Address, address_in, far_path, journal_in
from lagscope.sources.remote.paths import HOSTS


def inputs_of(args: Namespace, paths: Sequence[str] | None = None) -> list[Input]:
    """One for each argument, or for each of `paths`, with the options that apply to it."""
    options = read_options(args)
    shells = dict(map(_shell, args.shell or ()))
    inputs = [_located(*_named(each), options, shells) for each in paths or args.paths]
    if sum(each.path == STANDARD_INPUT for each in inputs) > 1:
        raise UsageError("standard input can be read only once: give - a single time")
    if any(each.path == STANDARD_INPUT for each in inputs) and sys.stdin.isatty():
        raise UsageError("- stands for a pipe, but standard input is a terminal: pipe a log in")
    for pattern, setting in args.for_file or ():
        inputs = _with_setting(inputs, pattern, _change(setting, args))
    following = args.command in ("watch", "record")
    if args.pods and not following:
        from lagscope.sources.logs.pods import pods_in_files

        inputs = [pod for each in inputs for pod in pods_in_files(each)]
    elif args.pods and [each.path for each in inputs] != [STANDARD_INPUT]:
        raise UsageError(
            "--pods follows one pipe: kubectl logs -f --prefix ... | lagscope - --pods"
        )
    if HOSTS:
        from lagscope.sources.remote.hosts import connect

        connect(inputs, say, following=following)
    return inputs


def read_options(args: Namespace) -> ReadOptions:
    return ReadOptions(
        log_format=args.log_format,
        etime_unit=args.etime_unit,
        stamp=args.stamp,
        year=args.year,
        log_tz=args.log_tz,
        where=Where(" ".join(args.where)) if args.where else None,
        loopback=args.loopback,
        shapes=tuple(args.shape or ()),
    )._replace(
        **(_change(f"format={args.format}", args) if args.format else {}),
        **(_change(f"jvm-start={args.jvm_start}", args) if args.jvm_start else {}),
    )


def pids_of(args: Namespace, inputs: Sequence[Input]) -> dict[str, int]:
    return dict(_by_server("--pid", "a process id", args.pid, inputs))


def ports_of(args: Namespace, inputs: Sequence[Input]) -> dict[str, tuple[int, ...]]:
    ports: dict[str, tuple[int, ...]] = {}
    for server, port in _by_server("--port", "a port", args.port, inputs):
        if not 0 < port < 65536:
            raise UsageError(f"--port {port}: a port is from 1 to 65535")
        ports[server] = (*ports.get(server, ()), port)
    return ports


def _by_server(
    option: str, what: str, texts: Sequence[str] | None, inputs: Sequence[Input]
) -> list[tuple[str, int]]:
    servers = list(dict.fromkeys(each.server for each in inputs)) or [UNNAMED_SERVER]
    numbers = []
    for text in texts or ():
        server, _, number = text.rpartition("=")
        if not server and len(servers) == 1:
            server = servers[0]
        if not number.isdecimal() or server not in servers:
            raise UsageError(f"{option} {text}: give {what}, as NAME=N with several servers")
        numbers.append((server, int(number)))
    return numbers


def _named(argument: str) -> tuple[str, str]:
    match = re.fullmatch(r"(\w[\w.-]*)=(.+)", argument, re.DOTALL)
    if match and not os.path.lexists(argument):
        # The shell leaves a tilde alone after `=`.
        return match[1], os.path.expanduser(match[2])  # noqa: PTH111 - Path would drop a final /
    return UNNAMED_SERVER, argument


def _shell(setting: str) -> tuple[str, list[str]]:
    name, _, command = setting.partition("=")
    with suppress(ValueError):
        if re.fullmatch(r"\w[\w.-]*", name) and (words := shlex.split(command)):
            return name, words
    raise UsageError(f"--shell {setting}: write it like --shell 'api=docker exec -i api sh'")


def _located(server: str, path: str, options: ReadOptions, shells: dict[str, list[str]]) -> Input:
    """Work out which host a path is on. A local file wins over `HOST:PATH` of the same name."""
    address = None
    if server in shells and path != STANDARD_INPUT:
        address = address_in(path) or Address(server, far_path(path))
    elif ":" in path and (os.path.lexists(path) or glob.glob(path)):  # noqa: PTH207
        path = os.path.join(os.curdir, path) if address_in(path) or journal_in(path) else path  # noqa: PTH118
    else:
        address = address_in(path)
    if not address:
        return Input(path, server, options)
    from lagscope.sources.remote.hosts import host_named

    host = host_named(address.name, shells.get(address.host) or address.ssh_command())
    return Input(f"{host.name}:{address.path}", server or host.name, options)


def _with_setting(inputs: list[Input], pattern: str, change: dict[str, Any]) -> list[Input]:
    def is_meant(each: Input) -> bool:
        name = Path(each.path).name
        return pattern in (each.path, each.server) or any(
            fnmatch(text, wanted)
            for text in (each.path, name)
            for wanted in (pattern, f"{pattern}[.-]*")  # its rotated files too
        )

    if not any(map(is_meant, inputs)):
        raise UsageError(f"--for {pattern} matches no argument: name that file by itself as well")
    return [
        each._replace(options=each.options._replace(**change)) if is_meant(each) else each
        for each in inputs
    ]


def _change(setting: str, args: Namespace) -> dict[str, Any]:
    """The fields of `ReadOptions` that `NAME=VALUE` sets."""
    name, _, text = setting.partition("=")
    readers: dict[str, Callable[[], dict[str, Any]]] = {
        "format": lambda: {"format": text, "declaration": _declaration(text)},
        "log-format": lambda: {"log_format": text},
        "etime-unit": lambda: {"etime_unit": _one_of(text, ETIME_UNITS)},
        "stamp": lambda: {"stamp": _one_of(text, STAMP_MARKS)},
        "year": lambda: {"year": values.year(text)},
        "log-tz": lambda: {"log_tz": values.zone(text)},
        "jvm-start": lambda: {"jvm_start": values.instant(text, args.tz)},
        "shift": lambda: {"shift_s": values.signed_duration(text)},
    }
    if name not in readers:
        raise UsageError(f"--for cannot set {name!r}: use NAME=VALUE with {', '.join(readers)}")
    try:
        return readers[name]()
    except ArgumentTypeError as error:
        raise UsageError(f"{name}: {error}") from None


def _one_of(text: str, choices: Collection[str]) -> str:
    if text not in choices:
        raise ArgumentTypeError(f"{text!r} is not one of {', '.join(choices)}")
    return text


def _declaration(name: str) -> str | None:
    if "/" not in name and not name.endswith(".toml"):
        return None
    try:
        return Path(name).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UnusableInput(
            f"{name}: {error.strerror}; --format takes a format's name or a declaration file"
        ) from None
