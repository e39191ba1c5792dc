"""The file systems that hold some files, and the stack of devices under each, as settings."""

import re
from collections.abc import Iterable
from pathlib import Path

from lagscope.sources.host.files import names_in, read_link, read_number, read_text
from lagscope.sources.host.mounts import Mount

_SECTOR_BYTES = 512
_PAGE_BYTES = 4096
_MOST_DEVICES = 64
_PARITY_DISKS = {"raid0": 0, "raid4": 1, "raid5": 1, "raid6": 2}
_ATTRIBUTES = {
    "model": "device/model",
    "queue_depth": "device/queue_depth",
    "nr_requests": "queue/nr_requests",
    "read_ahead_kb": "queue/read_ahead_kb",
    "write_cache": "queue/write_cache",
    "scheduler": "queue/scheduler",
    "raid_level": "md/level",
    "name": "dm/name",
}


def chosen(options: str) -> str:
    """`none` of `mq-deadline [none] bfq`."""
    found = re.search(r"\[([^\]]+)\]", options)
    return found[1] if found else options


def size_text(count: float) -> str:
    """In powers of two, as such sizes are set: `512 KiB`, `23.5 GiB`."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{round(count, 1):g} {unit}"
        count /= 1024
    return f"{round(count, 1):g} TiB"


class Storage:
    """Collects `values` and `warnings` as file systems and devices are added."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._seen: set[str] = set()
        self.values: dict[str, str] = {}
        self.warnings: list[str] = []

    def add_mount(self, mount: Mount) -> bool:
        """False if the devices under it cannot be told, as with ZFS and overlays."""
        key = f"fs.{mount.point}"
        # Options that hold paths or addresses differ from run to run, and may hold secrets.
        options = [each for each in mount.options if not re.search(r"/|^(pass|user|.*addr)", each)]
        self.values[f"{key}.type"] = mount.type
        self.values[f"{key}.options"] = ",".join(options)
        if device := self._device_of(mount):
            self.values[f"{key}.device"] = device
            self.add_devices([device])
        elif mount.type == "zfs":
            self.values[f"{key}.device"] = mount.source
        return bool(device)

    def add_devices(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self._seen or len(self._seen) >= _MOST_DEVICES:
                continue
            self._seen.add(name)
            directory = self._root / "sys/class/block" / name
            if (start := read_number(directory / "start")) is not None:
                self._add_partition(directory.resolve(), start * _SECTOR_BYTES)
            else:
                self._add_disk(directory)

    def _device_of(self, mount: Mount) -> str:
        if link := read_link(self._root / "sys/dev/block" / mount.number):
            return link.rpartition("/")[2]
        if not mount.source.startswith("/dev/"):
            return ""
        name = (self._root / mount.source[1:]).resolve().name  # Btrfs has a number of its own
        return name if names_in(self._root / "sys/class/block" / name) else ""

    def _add_disk(self, disk: Path) -> None:
        found = {name: chosen(read_text(disk / file)) for name, file in _ATTRIBUTES.items()}
        found["rotational"] = {"0": "no", "1": "yes"}.get(read_text(disk / "queue/rotational"), "")
        # LVM and dm-crypt put their name before the first dash.
        found["mapper"] = read_text(disk / "dm/uuid").rpartition("-")[0].partition("-")[0]
        members = sorted(names_in(disk / "slaves"))
        found["members"] = " ".join(members)
        sectors = read_number(disk / "size") or 0
        chunk, stripe = _striping(disk)
        for name, size in (("size", sectors * _SECTOR_BYTES), ("chunk", chunk), ("stripe", stripe)):
            found[name] = size_text(size) if size else ""
        self.values.update((f"disk.{disk.name}.{k}", value) for k, value in found.items() if value)
        self.add_devices(members)

    def _add_partition(self, partition: Path, start: int) -> None:
        disk = partition.parent
        self.add_devices([disk.name])
        block = max(read_number(disk / "queue/physical_block_size") or 0, _PAGE_BYTES)
        chunk, stripe = _striping(disk)
        # Some old disks shift their sectors, so that the traditional start at 63 is aligned.
        offset = start - (read_number(disk / "alignment_offset") or 0)
        units = (("block", block), ("RAID chunk", chunk), ("RAID stripe", stripe))
        missed = next(((unit, size) for unit, size in units if size and offset % size), None)
        self.values[f"disk.{partition.name}.start_sector"] = str(start // _SECTOR_BYTES)
        self.values[f"disk.{partition.name}.aligned"] = "no" if missed else "yes"
        if missed:
            self.warnings.append(
                f"Partition {partition.name} is misaligned: it starts at sector "
                f"{start // _SECTOR_BYTES:,}, inside a {size_text(missed[1])} {missed[0]} of "
                f"{disk.name}, so some writes must read first. Recreate it at a multiple of "
                f"{size_text(max(stripe, 1 << 20) if missed[1] != stripe else stripe)}."
            )


def _striping(disk: Path) -> tuple[int, int]:
    """Bytes in a chunk and in the data of a whole stripe; 0 for a device that is not striped."""
    chunk = read_number(disk / "md/chunk_size") or 0
    level = read_text(disk / "md/level")
    disks = read_number(disk / "md/raid_disks") or 0
    if chunk and disks and level in _PARITY_DISKS:
        return chunk, chunk * (disks - _PARITY_DISKS[level])
    if chunk and disks and level == "raid10":
        layout = read_number(disk / "md/layout") or 0x102
        return chunk, chunk * disks // max(layout & 0xFF, 1)  # the low byte counts near copies
    # Striped LVM and RAID controllers say it this way. USB bridges put nonsense there.
    chunk = read_number(disk / "queue/minimum_io_size") or 0
    stripe = read_number(disk / "queue/optimal_io_size") or 0
    is_striped = chunk > 4 * _PAGE_BYTES and stripe > chunk and stripe % chunk == 0
    return (chunk, stripe) if is_striped else (0, 0)
