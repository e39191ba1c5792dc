"""The names that `--fields` takes. They are imported on demand, to keep `--help` quick."""

from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from lagscope.cli.values import nearest
from lagscope.model.errors import UsageError

_OF_SECONDS = ("lines", "SECOND_FIELDS")
_LISTS = {
    **dict.fromkeys(("watch", "replay", "demo"), _OF_SECONDS),
    "outliers": ("rows", "OUTLIER_COLUMNS"),
    "summary": ("summary", "SUMMARY_COLUMNS"),
    "top": ("top", "TOP_COLUMNS"),
    "compare": ("comparison", "COMPARISON_COLUMNS"),
    "compare --by": ("top_changes", "KEY_CHANGE_COLUMNS"),
}


def fields_of(command: str) -> Sequence[str]:
    module, name = _LISTS[command]
    return tuple(getattr(import_module(f"lagscope.outputs.{module}"), name))


def check_fields(args: Namespace) -> None:
    """Before anything is read."""
    command = args.command + " --by" * bool(args.command == "compare" and args.by)
    known = fields_of(command)
    for name in args.fields:
        is_csv_column = "." in name and _LISTS[command] == _OF_SECONDS
        if name not in known and not is_csv_column:
            meant = f"{name}_ms" if f"{name}_ms" in known else nearest(name, known)
            remedy = f"did you mean {meant}?" if meant else f"it has {', '.join(known)}"
            raise UsageError(f"--fields: {command} has no field {name}; {remedy}")
