"""Settings and device names: the figures that matter to tuning stay, and the names go."""

import re
from collections.abc import Mapping

from lagscope.outputs.redaction.standins import StandIns

# The kernel's own names. A volume's may hold the host's name, and `enx...` holds an address.
_KERNEL_DEVICE = re.compile(
    r"(?:sd|vd|xvd|hd|dasd)[a-z]{1,3}\d*|lo|(?:en|wl|ib)(?:[opsfndP]\d+|np\d+)+"
    r"|(?:nvme|dm-|md|loop|mmcblk|zram|rbd|nbd|zd|pmem|sr|eth|bond|ib|wlan|docker|tun|dev)"
    r"\d+(?:[np.-]\d+)*"
)
_MACHINE = re.compile(
    r"kernel|ksm|(?:cpu|memory|net|zfs)\..*|jvm\.(?:version|collector)|server\.(?:\w+_limit|nice)"
)
_JVM_FLAG = re.compile(r"jvm\.(?:-XX:\w+|-X[a-z]+|-server|classpath)|server\.command|host\.name")
_MAYBE_DEVICE = re.compile(r"\b[a-zA-Z][\w-]*\d[\w-]*")
_FIGURE = re.compile(r"on|off|\d+(?:\.\d+)?[kKmMgG]?")
_MOUNT_OPTION = re.compile(r"[a-z_\d]+(?:=\d+[km]?)?|data=(?:ordered|journal|writeback)")


def device_name(name: str, stand_in: StandIns) -> str:
    return name if _KERNEL_DEVICE.fullmatch(name) else stand_in("device", name)


def redacted_settings(values: Mapping[str, str], stand_in: StandIns) -> dict[str, str]:
    return dict(_setting(key, value, stand_in) for key, value in values.items())


def redacted_warning(text: str, stand_in: StandIns) -> str:
    """Warnings name devices, and any word with a digit in it may be one."""
    return _MAYBE_DEVICE.sub(lambda name: device_name(name[0], stand_in), text)


def _setting(key: str, value: str, stand_in: StandIns) -> tuple[str, str]:
    group, _, rest = key.partition(".")
    subject, _, name = rest.rpartition(".")
    if _MACHINE.fullmatch(key):
        return key, value
    if group in ("disk", "link"):
        if name in ("name", "members"):
            value = " ".join(device_name(each, stand_in) for each in value.split())
        return f"{group}.{device_name(subject, stand_in)}.{name}", value
    if group == "fs":
        point = subject if subject == "/" else stand_in("path", subject)
        return f"fs.{point}.{name}", _mount_value(name, value, stand_in)
    if not _JVM_FLAG.fullmatch(key):
        return f"{group}.{stand_in('setting', rest)}", stand_in("text", value)
    if key.startswith("jvm.") and _FIGURE.fullmatch(value):
        return key, value
    return key, stand_in("host" if key == "host.name" else "text", value)


def _mount_value(name: str, value: str, stand_in: StandIns) -> str:
    if name == "options":
        return ",".join(filter(_MOUNT_OPTION.fullmatch, value.split(",")))
    return value if name == "type" else device_name(value, stand_in)
