"""The optional TOML file of default options.

Its keys are turned into arguments and put before the typed ones, so they are checked in the same
way, and flags win.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from lagscope.model.errors import UsageError


def configured_arguments(
    command: str, typed: Sequence[str], flags_by_command: Callable[[], dict[str, set[str]]]
) -> list[str]:
    path = _named_file(typed)
    if path is None:
        home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")  # noqa: PTH111
        path = Path(home, "lagscope", "config.toml")
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises in another user's home
            return []
    settings, flags = _load(path), flags_by_command()
    sections = {name: settings.pop(name) for name in flags if isinstance(settings.get(name), dict)}
    _check(path, settings, set().union(*flags.values()), "")
    chosen = {key: value for key, value in settings.items() if f"--{key}" in flags[command]}
    for name, section in sections.items():
        if isinstance(section, dict):
            _check(path, section, flags[name], f" of {name}")
            chosen |= section if name == command else {}
    overridden = {argument.partition("=")[0] for argument in typed}
    return [
        argument
        for key, value in chosen.items()
        if f"--{key}" not in overridden
        for argument in _as_arguments(key, value)
    ]


def _named_file(typed: Sequence[str]) -> Path | None:
    for argument, following in zip(typed, [*typed[1:], ""], strict=False):
        flag, _, joined = argument.partition("=")
        if flag == "--config" and (joined or following):
            return Path(joined or following)
    return None


def _load(path: Path) -> dict[str, object]:
    import tomllib

    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; name another file with --config") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None


def _check(path: Path, settings: Mapping[str, object], flags: set[str], where: str) -> None:
    for key in settings:
        if f"--{key}" not in flags:
            raise UsageError(
                f"{path}: {key} is not an option{where}; keys are long options without the dashes"
            )


def _as_arguments(key: str, value: object) -> list[str]:
    if value is False and key.startswith("no-"):
        return []
    if isinstance(value, bool):
        return [f"--{key}" if value else f"--no-{key}"]
    if isinstance(value, dict):  # [for."gc.log"] shift = "-2h"
        return [
            argument
            for file, settings in value.items()
            for name, setting in (settings.items() if isinstance(settings, dict) else ())
            for argument in (f"--{key}", file, f"{name}={setting}")
        ]
    return [f"--{key}={each}" for each in (value if isinstance(value, list) else [value])]
