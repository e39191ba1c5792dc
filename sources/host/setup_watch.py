"""Tells how the host and its servers are set up: at the start, and whenever that changes."""

from collections.abc import Mapping
from math import inf
from pathlib import Path

from lagscope.model.observations import Note, Observation, Origin, Settings, Source
from lagscope.sources.host.devices import Devices
from lagscope.sources.host.machine import machine_settings
from lagscope.sources.host.processes import ProcessTable
from lagscope.sources.host.server import Server
from lagscope.sources.host.settings import ServerSettings, changes
from lagscope.sources.host.signals import (
    CONTAINER_COUNTERS,
    host_signals,
    server_signals,
)
from lagscope.sources.host.storage import size_text
from lagscope.sources.host.visibility import in_container

_CHECK_EVERY_S = 10
_MOST_DEVICE_NOTES = 16


class SetupWatch:
    def __init__(
        self, servers: Mapping[Origin, Server], table: ProcessTable, devices: Devices, root: Path
    ) -> None:
        self._servers = servers
        self._devices = devices
        self._root = root
        self._readers = {key: ServerSettings(each, table, root) for key, each in servers.items()}
        self._settings: dict[Origin, Settings] = {}
        self._states: dict[Origin, int | str] = {}
        self._checked = -inf

    def news(self, now: float, clock: float) -> list[Observation]:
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
        signals = host_signals(self._root) + server_signals(self._servers[origin], self._root)
        contained = in_container(self._root)
        return Source(
            origin,
            "host",
            title="container" if contained else "host",
            assumptions=(CONTAINER_COUNTERS,) if contained else (),
            advice=tuple(signal.advice for signal in signals if signal.missing),
            host=host,
        )

    def _if_changed(self, settings: Settings) -> list[Observation]:
        before = self._settings.get(settings.origin)
        if before and (before.values, before.warnings) == (settings.values, settings.warnings):
            return []
        self._settings[settings.origin] = settings
        changed = changes(before.values, settings.values) if before else []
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
