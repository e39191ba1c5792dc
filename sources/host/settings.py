"""How the host and its servers are set up: told at the start, and whenever that changes."""

import re
from collections.abc import Mapping
from math import inf
from pathlib import Path

from lagscope.model.observations import Note, Observation, Origin, Settings, Source
from lagscope.sources.host.devices import Devices
from lagscope.sources.host.files import (
    Mount,
    mount_of,
    read_bytes,
    read_link,
    read_mounts,
    read_text,
)
from lagscope.sources.host.jvm import split_flags
from lagscope.sources.host.machine import Storage, machine_settings, size_text
from lagscope.sources.host.processes import Process, ProcessTable
from lagscope.sources.host.programs import is_jvm
from lagscope.sources.host.secrets import masked
from lagscope.sources.host.server import Server
from lagscope.sources.host.signals import CONTAINER_COUNTERS, host_signals, server_signals
from lagscope.sources.host.visibility import in_container
from lagscope.sources.host.writers import files_named_by
from lagscope.sources.remote.paths import name_on_its_host

_CHECK_EVERY_S = 10
_MOST_DEVICE_NOTES = 16
_SETTLED_AFTER_S = 60  # by then a new server has opened its database
_MOST_MOUNTS = 16
_MOST_CHANGES = 6
_LONGEST_VALUE = 2000
_LONGEST_QUOTED = 60
_OPTION_VARIABLES = (b"JAVA_TOOL_OPTIONS=", b"JDK_JAVA_OPTIONS=")
_NOT_STORAGE = ("/dev/", "/proc/", "/sys/", "/run/", "/memfd:")


class SettingsMonitor:
    def __init__(
        self, servers: Mapping[Origin, Server], table: ProcessTable, devices: Devices, root: Path
    ) -> None:
        self._servers = servers
        self._devices = devices
        self._root = root
        self._readers = {key: _ServerSettings(each, table, root) for key, each in servers.items()}
        self._settings: dict[Origin, Settings] = {}
        self._states: dict[Origin, int | str] = {}
        self._checked = -inf

    def poll(self, now: float, clock: float) -> list[Observation]:
        """Call once a second."""
        states = {
            origin: server.leader.pid if server.leader else server.why_unknown
            for origin, server in self._servers.items()
        }
        moved = [origin for origin in states if states[origin] != self._states.get(origin)]
        self._states = states
        if not (self._devices.changed() or moved or clock - self._checked >= _CHECK_EVERY_S):
            return []
        self._checked = clock
        events = self._device_events()
        machine = machine_settings(self._root, self._devices.ports)
        observations: list[Observation] = [
            self._source(origin, machine["host.name"]) for origin in moved
        ]
        for origin, reader in self._readers.items():
            observations += [Note(origin, "device", text, now) for text in events]
            values, warnings = reader.read(self._devices, clock)
            observations += self._if_changed(
                Settings(origin, now, {**machine, **values}, tuple(warnings))
            )
        return observations

    def _source(self, origin: Origin, host: str) -> Source:
        server = self._servers[origin]
        signals = host_signals(self._root) + server_signals(server, self._root)
        contained = in_container(self._root)
        assumptions = [CONTAINER_COUNTERS] if contained else []
        if server.leader and server.is_guess:
            assumptions.append(
                f"The server is taken to be {server.leader.name} (pid {server.leader.pid}), whose "
                "open files this user cannot see; --pid changes that."
            )
        return Source(
            origin,
            "host",
            title="container" if contained else "host",
            assumptions=tuple(assumptions),
            advice=tuple(signal.advice for signal in signals if signal.missing),
            host=host,
        )

    def _if_changed(self, settings: Settings) -> list[Observation]:
        before = self._settings.get(settings.origin)
        if before and (before.values, before.warnings) == (settings.values, settings.warnings):
            return []
        self._settings[settings.origin] = settings
        changed = _changes(before.values, settings.values) if before else []
        return [settings, *(Note(settings.origin, "setting", t, settings.time) for t in changed)]

    def _device_events(self) -> list[str]:
        before = self._present()
        self._devices.refresh()
        after = self._present()
        events = [f"{name} was removed" for name in before if name not in after]
        for name, size in after.items():
            if name not in before:
                events.append(f"{name} was attached" + (f" ({size})" if size else ""))
            elif size != before[name]:
                events.append(f"{name} was resized from {before[name]} to {size}")
        return events[:_MOST_DEVICE_NOTES]

    def _present(self) -> dict[str, str]:
        disks = {f"disk {n}": size_text(disk.size_bytes) for n, disk in self._devices.disks.items()}
        return disks | {f"link {name}": "" for name in sorted(self._devices.ports)}


class _ServerSettings:
    """While the server is down, its last known command line and files are kept."""

    def __init__(self, server: Server, table: ProcessTable, root: Path) -> None:
        self._server = server
        self._table = table
        self._root = root
        self._pid: int | None = None
        self._look_again_at: float | None = None
        self._command: dict[str, str] = {}
        self._limits: dict[str, str] = {}
        self._directories: set[str] = set()
        self._their_mounts: list[Mount] = []
        self._log_directories: set[str] = set()

    def read(self, devices: Devices, time: float) -> tuple[dict[str, str], list[str]]:
        """The values and the warnings."""
        self._follow_process(time)
        storage = Storage(self._root)
        resolved = [storage.add_mount(mount) for mount in self._mounts()[:_MOST_MOUNTS]]
        if not resolved or not all(resolved):
            storage.add_devices(name for name, disk in devices.disks.items() if disk.physical)
        return {**storage.values, **self._command, **self._limits}, storage.warnings

    def _follow_process(self, time: float) -> None:
        leader, meter = self._server.leader, self._server.meter
        if not leader or not meter:
            return
        limits = meter.groups.limits() if meter.groups else {}
        self._limits = {
            f"server.{name}_limit": f"{limit:g} cores" if name == "cpu" else size_text(limit)
            for name, limit in limits.items()
        }
        self._limits["server.nice"] = str(leader.nice)
        self._their_mounts = read_mounts(self._root / f"proc/{leader.pid}/mountinfo")
        if leader.pid != self._pid:
            self._pid, self._look_again_at = leader.pid, time + _SETTLED_AFTER_S
            self._command = self._command_of(leader)
        elif self._look_again_at is not None and time >= self._look_again_at:
            self._look_again_at = None
        else:
            return
        self._directories |= {
            file.target.rpartition("/")[0]
            for file in self._table.open_files(leader.pid) or ()
            if file.target.startswith("/") and not file.target.startswith(_NOT_STORAGE)
        }

    def _mounts(self) -> list[Mount]:
        """Those under the logs and the server's open files; with neither, all that are on disks."""
        ours = read_mounts(self._root / "proc/self/mountinfo")
        if not self._log_directories and not self._server.logs_are_blocked:
            logs = files_named_by(self._server.watched.log_paths)
            here = [log for log in logs if not log.is_relative_to("/proc")]
            self._log_directories = {name_on_its_host(log.resolve().parent) for log in here}
        found = [mount_of(directory, ours) for directory in self._log_directories]
        found += [mount_of(each, self._their_mounts or ours) for each in self._directories]
        if not found:
            on_disks = [
                each
                for each in ours
                if each.type == "zfs" or (each.source.startswith("/dev/") and "rw" in each.options)
            ]
            found += {each.source: each for each in reversed(on_disks)}.values()
        return sorted({mount for mount in found if mount}, key=lambda mount: (mount.point, mount))

    def _command_of(self, process: Process) -> dict[str, str]:
        arguments = self._table.arguments(process.pid)
        values: dict[str, str] = {}
        if is_jvm(process):
            directory = self._root / f"proc/{process.pid}"
            arguments[1:1] = _options_in_environment(directory)
            values, arguments = split_flags(masked(arguments))
            values["jvm.version"] = _java_version(directory)
        values["server.command"] = " ".join(masked(arguments)).strip()
        return {key: value[:_LONGEST_VALUE] for key, value in values.items() if value}


def _changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """In words. Keys that come and go with a device or with the server are not changes."""
    comparable = "server.command" in before and "server.command" in after
    found = [
        f"{key} changed from {_quoted(before.get(key))} to {_quoted(after.get(key))}"
        for key in sorted(before.keys() | after.keys())
        if before.get(key) != after.get(key)
        and (
            (key in before and key in after) or (comparable and key.startswith(("jvm.", "server.")))
        )
    ]
    if len(found) > _MOST_CHANGES:
        found[_MOST_CHANGES - 1 :] = [f"{len(found) - _MOST_CHANGES + 1} more settings changed"]
    return found


def _quoted(value: str | None) -> str:
    if value is None:
        return "unset"
    return value if len(value) <= _LONGEST_QUOTED else f"{value[:_LONGEST_QUOTED]}..."


def _options_in_environment(process: Path) -> list[str]:
    return [
        option
        for variable in read_bytes(process / "environ").split(b"\0")
        if variable.startswith(_OPTION_VARIABLES)
        for option in variable.partition(b"=")[2].decode(errors="replace").split()
        if option.startswith("-")
    ]


def _java_version(process: Path) -> str:
    """From the `release` file at the top of the JDK, one level further up for JDK 8's jre/."""
    for home in Path(read_link(process / "exe").lstrip("/")).parents[1:3]:
        if found := re.search(
            r'JAVA_VERSION="([^"]+)', read_text(process / "root" / home / "release")
        ):
            return found[1]
    return ""
