"""Telling a server's access, GC and error logs from the other files that it writes."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from lagscope.sources.host.files import identity_of, read_tail
from lagscope.sources.host.processes import OpenFile
from lagscope.sources.host.programs import Product

_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2
_GC = re.compile(r"(^|[^a-z]|verbose)(gc|safepoints?)([^a-z]|log|$)")
_ERROR = re.compile(r"err(ors?)?([^a-z]|$)|^replication$|^catalina\.\d")
_ACCESS = re.compile(r"access|request")
_NEVER = re.compile(r"\.(pid|lock|lck|mdb|jdb|db|rotationinfo|tmp)$|^(log\.\d+|__db\..*|alock)$")
_SAYS_LOG = re.compile(r"[._-]log($|\.)")
_DATED_REQUEST = re.compile(rb"\[\d\d/\w{3}/\d{4}:[^\]\n]+\] \"")
# These write many files, and always have `access` or `request` in the name of the right one.
_NAME_THEIR_LOGS = frozenset(
    {"opendj", "opends", "oud", "pingds", "ping", "dps", "389ds", "dsee", "tomcat", "jetty"}
)
_KEEP_STDERR_FOR_ERRORS = frozenset({"nginx", "apache"})


class Logs(NamedTuple):
    access: tuple[str, ...] = ()
    gc: tuple[str, ...] = ()
    error: tuple[str, ...] = ()


def reachable_path(file: OpenFile, process: Path) -> str | None:
    """A name that still leads to the log after rotation, from outside its container if need be."""
    identity = identity_of(file.handle)
    for path in (file.target, f"{process}/root{file.target}"):
        if identity and identity_of(path) == identity:
            return path
    return None


def sort_logs(
    files: Sequence[tuple[int, str]], product: Product, gc_names: list[str] | None
) -> Logs:
    """From the descriptors and paths of regular files. `gc_names` is None unless it is a JVM."""
    by_kind: dict[str, dict[str, None]] = {"access": {}, "gc": {}, "error": {}, "output": {}}
    on_stderr = {path for descriptor, path in files if descriptor == _STANDARD_ERROR}
    on_stdout = {path for descriptor, path in files if descriptor == _STANDARD_OUTPUT}
    opened = {path for descriptor, path in files if descriptor > _STANDARD_ERROR}
    for path in sorted({path for _, path in files}):
        kind = _kind_by_name(Path(path).name, gc_names)
        if kind is None and product.name not in _NAME_THEIR_LOGS and _looks_like_log(path):
            if product.name in _KEEP_STDERR_FOR_ERRORS and path in on_stderr - on_stdout:
                kind = "error"
            else:
                kind = "access" if path in opened else "output"
        elif kind is None and path in on_stdout and _DATED_REQUEST.search(read_tail(path)):
            kind = "output"
        if kind:
            by_kind[kind][path] = None
    # If a server has a log file, its standard error at most repeats it.
    access = _without_twins([*by_kind["access"]] or [*by_kind["output"]])
    return Logs(access, tuple(by_kind["gc"]), tuple(by_kind["error"]))


def is_common_log(path: str) -> bool:
    """Whether its lines are of the shape that several servers share, or there are none yet."""
    tail = read_tail(path)
    return not tail or _DATED_REQUEST.search(tail) is not None


def _kind_by_name(name: str, gc_names: list[str] | None) -> str | None:
    lower = name.lower()
    if _NEVER.search(lower):
        return None
    if gc_names is not None and (_GC.search(lower) or any(fnmatchcase(name, n) for n in gc_names)):
        return "gc"
    if _ACCESS.search(lower):
        return "access"
    return "error" if _ERROR.search(lower) else None


def _looks_like_log(path: str) -> bool:
    name = Path(path).name.lower()
    if _NEVER.search(name) or "audit" in name:
        return False
    tail = read_tail(path)[-512:]
    return b"\n" in tail and b"\0" not in tail if tail else _SAYS_LOG.search(name) is not None


def _without_twins(paths: list[str]) -> tuple[str, ...]:
    """OpenDJ writes each operation to `access` and to a JSON file; the text is the cheaper."""
    with_text = {Path(path).parent for path in paths if Path(path).name == "access"}
    return tuple(
        path
        for path in paths
        if Path(path).parent not in with_text
        or not re.search(r"ldap-access.*json|^access\.json|filtered|http-access", Path(path).name)
    )
