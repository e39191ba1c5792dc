"""Which devices to add up so that each I/O and each packet counts once, from their names alone."""

import re
from collections.abc import Collection

_STACKED = r"dm-\d|md\d|md_|loop\d|z?ram\d|drbd\d|bcache\d|zd\d|mpath|(?!dev\d+-\d+$).*-"
_VIRTUAL_LINK = r"veth|docker|br[-\d]|virbr|vnet|tun|tap|ifb|bond|team|cni|cali|flannel|wg|.*\.\d+$"
# The kernel's and systemd's names for hardware. Container networks invent too many to list.
_HARDWARE_LINK = r"(?:eth\d+|en[ospPxXbcd][\da-z]*\d\w*|enx\w+|em\d+|p\d+p\d+|ib\w*\d|w[lw]\w+)$"
_NVME_PATH = r"(nvme\d+)c\d+(n\d+)"
_STACKED_MAJORS = {1, 7, 9, 147}  # ram, loop, md, drbd
_DYNAMIC_MAJORS = range(230, 255)  # given out at boot: device-mapper, virtio, zram
_OPTICAL_MAJOR = 11
_EXTENDED_MAJOR = 259  # NVMe: minors say nothing
_USUAL_MAPPER_MAJOR = 253
_MINORS_PER_DISK = 16


def numbers_of(name: str) -> tuple[int, int] | None:
    """Without -p, older releases write `dev8-0`."""
    found = re.fullmatch(r"dev(\d{1,7})-(\d{1,7})", name, re.ASCII)
    return (int(found[1]), int(found[2])) if found else None


def is_partition(name: str, names: Collection[str]) -> bool:
    """Only if its disk is listed too; otherwise it is all that is known of that disk."""
    if numbers := numbers_of(name):
        major, minor = numbers
        if major in _STACKED_MAJORS or major in _DYNAMIC_MAJORS or major == _EXTENDED_MAJOR:
            return False
        disk = f"dev{major}-{minor - minor % _MINORS_PER_DISK}"
        return disk != name and disk in names
    found = re.fullmatch(r"(.*\d)p\d+|(.*[a-z])\d+", name)
    return bool(found and (found[1] or found[2]) in names)


def physical_disks(names: Collection[str]) -> set[str]:
    whole = {name for name in names if not is_partition(name, names)}
    # A multipath NVMe disk repeats its paths, or on older kernels stays at zero.
    whole -= {path[1] + path[2] for name in names if (path := re.fullmatch(_NVME_PATH, name))}
    numbered = {name: numbers for name in whole if (numbers := numbers_of(name))}
    majors = _physical_majors(set(numbered.values()))
    physical = {name for name, (major, _) in numbered.items() if major in majors}
    physical |= {name for name in whole - numbered.keys() if not re.match(_STACKED, name)}
    return physical or whole


def _physical_majors(devices: set[tuple[int, int]]) -> set[int]:
    majors = {major for major, _ in devices} - _STACKED_MAJORS - {_OPTICAL_MAJOR}
    if fixed := majors.difference(_DYNAMIC_MAJORS):
        return fixed

    def like_the_mapper(major: int) -> tuple[bool, bool, int]:
        """Whether they look like device-mapper volumes, numbered one by one. virtio leaves gaps."""
        dense = any(minor % _MINORS_PER_DISK for other, minor in devices if other == major)
        return dense, major == _USUAL_MAPPER_MAJOR, -major

    return {min(majors, key=like_the_mapper)} if majors else set()


def counted_links(names: Collection[str], loopback: bool) -> set[str]:
    outer = set(names) - {"lo"}
    counted = {name for name in outer if re.match(_HARDWARE_LINK, name)}
    counted = counted or {name for name in outer if not re.match(_VIRTUAL_LINK, name)} or outer
    return counted | {"lo"} if loopback else counted
