"""The disks, links and USB serial ports, through udev where it is installed and sysfs where not."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from lagscope.sources.host.counters import Layout
from lagscope.sources.host.files import names_in, read_number, read_text
from lagscope.sources.host.kernel import SECTOR_BYTES

LOOPBACKS = ("lo", "lo0")
# These keep their data in memory, in a file or in a pool, and do not list it as a slave.
_INDIRECT = re.compile(r"(loop|ram|zram|zd|dm-|md|drbd)\d")
_MOST_VIRTUAL_LINKS = 8
_MOST_EVENTS = 1000
# Microchip's stock id for serial devices: the USB Bit Whacker has it, and so have other gadgets.
_STATION_ID = "04d8:000a"


class Disk(NamedTuple):
    size_bytes: int
    physical: bool


def _udev_context(root: Path) -> Any | None:
    """None where libudev is missing, or would not be looking at this root."""
    if root != Path("/"):
        return None
    try:
        import pyudev

        return pyudev.Context()
    except (ImportError, OSError):  # pyudev raises ImportError when libudev is missing
        return None


class Devices:
    def __init__(self, root: Path, *, loopback: bool = False) -> None:
        self._block = root / "sys/block"
        self._net = root / "sys/class/net"
        self._loopback = loopback
        self._udev = _udev_context(root)
        self._monitor = self._listen()
        self.disks: dict[str, Disk] = {}
        self.ports: set[str] = set()  # the links that are hardware
        self.layout = Layout({}, {}, {})
        self.refresh()

    def changed(self) -> bool:
        """Whether the kernel has announced anything about a disk since last asked."""
        events = 0
        try:
            while self._monitor and events < _MOST_EVENTS and self._monitor.poll(0) is not None:
                events += 1
        except OSError:  # more events than the socket could hold
            return True
        return events > 0

    def refresh(self) -> None:
        self.disks = {}
        for name in sorted(self._disk_names()):
            sectors = read_number(f"{self._block}/{name}/size")
            # Each path to a multipath NVMe disk is a hidden device that repeats its counts.
            if sectors and not read_number(f"{self._block}/{name}/hidden"):
                physical = not (names_in(self._block / name / "slaves") or _INDIRECT.match(name))
                self.disks[name] = Disk(sectors * SECTOR_BYTES, physical)
        links = self._links()
        speeds = {
            name: megabits * 125_000.0
            for name in links
            if (megabits := read_number(self._net / name / "speed"))
        }
        self.layout = Layout({name: d.physical for name, d in self.disks.items()}, links, speeds)

    def _disk_names(self) -> list[str]:
        if self._udev is not None:
            found = self._udev.list_devices(subsystem="block", DEVTYPE="disk")
            if names := [device.sys_name.replace("/", "!") for device in found]:
                return names
        return names_in(self._block)

    def _links(self) -> dict[str, bool]:
        """Bonds, bridges and tunnels repeat the hardware's bytes, so they are shown, not added."""
        entries = {
            name: inside
            for name in sorted(names_in(self._net))
            if name not in LOOPBACKS and (inside := names_in(f"{self._net}/{name}"))
        }
        self.ports = {name for name, inside in entries.items() if "device" in inside}
        virtual = [
            name
            for name, inside in entries.items()
            if name not in self.ports and not (self.ports and "master" in inside)
        ]
        virtual.sort(key=lambda name: read_text(f"{self._net}/{name}/operstate") == "down")
        links = {
            name: not any(entry.startswith("lower_") for entry in entries[name])
            and (name in self.ports or not self.ports)
            for name in [*sorted(self.ports), *virtual[:_MOST_VIRTUAL_LINKS]]
        }
        return {**links, "lo": True} if self._loopback else links

    def _listen(self) -> Any | None:
        if self._udev is None:
            return None
        import pyudev

        try:
            # The kernel's own events arrive whether or not udevd is running.
            monitor = pyudev.Monitor.from_netlink(self._udev, source="kernel")
            monitor.filter_by("block")
            monitor.start()
        except OSError:
            return None
        return monitor


class SerialPort(NamedTuple):
    path: str
    usb_id: str
    product: str

    @property
    def may_be_station(self) -> bool:
        return self.usb_id == _STATION_ID


def usb_serial_ports(root: Path = Path("/")) -> list[SerialPort]:
    """Listed without opening any."""
    udev = _udev_context(root)
    if udev is not None:
        terminals = [Path(device.sys_path) for device in udev.list_devices(subsystem="tty")]
    else:
        listed = root / "sys/class/tty"
        terminals = [(listed / name).resolve() for name in names_in(listed)]
    ports = []
    for terminal in terminals:
        if usb := next((each for each in terminal.parents if read_text(each / "idVendor")), None):
            usb_id = f"{read_text(usb / 'idVendor')}:{read_text(usb / 'idProduct')}"
            ports.append(SerialPort(f"/dev/{terminal.name}", usb_id, read_text(usb / "product")))
    return sorted(ports)
