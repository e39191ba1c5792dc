"""Cuts the incidents that `lagscope demo` plays.

python -m lab.demo ldap INCIDENT_DIRECTORY
python -m lab.demo web RUN_OF_LAB_SCREEN
"""

import bz2
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import lagscope
from lab.product import LAGSCOPE, RECORDING

_ARGUMENTS = {
    # Six faults, each with another cause. The load came over loopback.
    "ldap": "access.log.gz gc.log sar.csv.gz --from 05:33:40 --to 05:35:20 --loopback",
    "web": RECORDING,
}
_ACCESS_LINES = "raw/access.log"


def cut_demo(name: str, incident: Path) -> None:
    """An ordinary dump, but for bzip2 on the access lines, without which they would not fit."""
    with TemporaryDirectory() as scratch:
        plain = Path(scratch, "plain.zip")
        arguments = [*_ARGUMENTS[name].split(), "--tz", "UTC", "--out", str(plain)]
        subprocess.run([LAGSCOPE, "dump", *arguments], cwd=incident, check=True)
        target = Path(lagscope.__file__).with_name(f"demo-{name}.zip")
        with ZipFile(plain) as source, ZipFile(target, "w") as packed:
            for member in source.infolist():
                data = source.read(member)
                if member.filename == _ACCESS_LINES:
                    member.filename, data = f"{_ACCESS_LINES}.bz2", bz2.compress(data)
                elif member.filename == "manifest.json":
                    data = _with_new_name(data)
                packed.writestr(member, data)


def _with_new_name(manifest: bytes) -> bytes:
    document = json.loads(manifest)
    for log in document["raw"]:
        log["path"] += ".bz2" if log["path"] == _ACCESS_LINES else ""
    return json.dumps(document, indent=2).encode()


if __name__ == "__main__":
    cut_demo(sys.argv[1], Path(sys.argv[2]))
