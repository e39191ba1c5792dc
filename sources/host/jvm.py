"""A JVM's command line as separate settings, so that a comparison can name the one flag."""

import re
from collections.abc import Sequence

_COLLECTOR = re.compile(
    r"-XX:\+Use(Serial|Parallel|ParallelOld|ParNew|ConcMarkSweep|G1|Z|Shenandoah|Epsilon)GC"
    r"|-Xgcpolicy:\w+"
)
_SWITCH = re.compile(r"-XX:([+-])(\w+)")
_SIZE = re.compile(r"(-X(?:m[sxno][sx]?|ss))(\d.*)")
_VALUED = re.compile(r"(-D[^=]+|-XX:\w+|--[\w-]+|-agent(?:lib|path):[^=]+|-javaagent:[^=]+)=(.*)")
_CLASS_PATH = ("-cp", "-classpath", "--class-path")
_TAKES_NEXT = (
    "-p",
    "--module-path",
    "--add-modules",
    "--add-opens",
    "--add-exports",
    "--add-reads",
)
_ENDS_OPTIONS = ("-jar", "-m", "--module")
_GC_LOG = re.compile(r"""-Xloggc:(.+)|-Xverbosegclog:([^,]+)|-Xlog:[^:]*:(?:file=)?"?([^:"]+)""")


def split_flags(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The JVM's own flags under `jvm.` keys, and the command that is left."""
    flags: dict[str, str] = {}
    rest = list(arguments[1:])
    while rest and rest[0].startswith("-") and rest[0] not in _ENDS_OPTIONS:
        flag = rest.pop(0)
        if flag in _CLASS_PATH and rest:
            key, value = "classpath", rest.pop(0)
        elif flag in _TAKES_NEXT and rest:
            key, value = flag, rest.pop(0)
        else:
            key, value = _setting(flag)
        if f"jvm.{key}" in flags and (key == "collector" or key.startswith("--add-")):
            value = " ".join(sorted({value, *flags[f"jvm.{key}"].split()}))
        flags[f"jvm.{key}"] = value
    return flags, [*arguments[:1], *rest]


def gc_log_names(arguments: Sequence[str]) -> list[str]:
    """Patterns for the names of the files that the JVM was told to log its pauses to."""
    patterns = []
    for argument in arguments:
        found = _GC_LOG.match(argument)
        if found and re.search(r"gc|safepoint|all", argument.partition("file=")[0]):
            name = next(filter(None, found.groups())).rpartition("/")[2]
            patterns.append(re.sub(r"%[a-zA-Z]+", "*", name) + "*")
    return patterns


def _setting(flag: str) -> tuple[str, str]:
    if _COLLECTOR.fullmatch(flag):
        return "collector", flag
    if switch := _SWITCH.fullmatch(flag):
        return f"-XX:{switch[2]}", "on" if switch[1] == "+" else "off"
    if valued := _SIZE.fullmatch(flag) or _VALUED.fullmatch(flag):
        return valued[1], valued[2]
    # Where a log goes differs from run to run, and changes nothing.
    if flag.startswith(("-Xloggc:", "-Xverbosegclog:")):
        return flag.partition(":")[0], "on"
    if flag.startswith("-Xlog:"):
        return ":".join(flag.split(":")[:2]), "on"
    return flag, "on"
