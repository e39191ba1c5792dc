"""Serial ports on USB, listed without opening any."""

from pathlib import Path
from typing import NamedTuple

from lagscope.sources.host.devices import udev_context
from lagscope.sources.host.files import names_in, read_text

# Microchip's stock id for serial devices: the USB Bit Whacker has it, and so have other gadgets.
_STATION_ID = "04d8:000a"


class SerialPort(NamedTuple):
    path: str
    usb_id: str
    product: str

    @property
    def may_be_station(self) -> bool:
        return self.usb_id == _STATION_ID


def usb_serial_ports(root: Path = Path("/")) -> list[SerialPort]:
    udev = udev_context(root)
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
