"""conda-forge's Python, which runs from any directory, cut down to what lagscope needs."""

import json
import re
import shutil
from pathlib import Path

from release import BuildFailed, run

PYTHON = "python3.14"
_UNUSED = shutil.ignore_patterns(
    *("__pycache__", "*.orig", "config-*", "site-packages", "test", "unittest", "venv"),
    *("ensurepip", "idlelib", "pydoc_data", "turtle*", "_pyrepl", "xmlrpc", "dbm"),
    *("*tkinter*", "*sqlite3*", "*curses*", "readline.*", "_uuid.*"),
    *("_test*", "_ctypes_test.*", "xx*", "_xx*", "_sysconfig_vars*", "_sysconfigdata_*conda*"),
)
_SYSTEM_ZONES = "/usr/share/zoneinfo:/usr/lib/zoneinfo:/usr/share/lib/zoneinfo:/etc/zoneinfo"


def fetch_python(prefix: Path) -> Path:
    run(
        *("micromamba", "create", "--yes", "--quiet", "--no-pyc", "--prefix", prefix),
        *("--relocate-prefix", "/opt/lagscope", "--override-channels", "--channel", "conda-forge"),
        *(PYTHON.replace("python", "python="), "pip"),
        cwd=prefix.parent,
    )
    return prefix / "bin" / PYTHON


def copy_runtime(prefix: Path, runtime: Path) -> None:
    library = runtime / "lib" / PYTHON
    shutil.copytree(prefix / "lib" / PYTHON, library, ignore=_UNUSED)
    (runtime / "bin").mkdir()
    binaries = [Path(shutil.copy(prefix / "bin" / PYTHON, runtime / "bin"))]
    binaries += library.glob("lib-dynload/*.so")
    for binary in binaries:  # which grows by the libraries that they need
        for name in re.findall(r"\(NEEDED\).*\[(.+)\]", run("readelf", "--dynamic", binary)):
            if (prefix / "lib" / name).exists() and not (runtime / "lib" / name).exists():
                binaries.append(Path(shutil.copy(prefix / "lib" / name, runtime / "lib")))
    run("strip", "--strip-unneeded", *binaries)
    [settings] = library.glob("_sysconfigdata_*.py")
    with settings.open("a") as file:  # conda's own zones would be looked for at a fixed path
        file.write(f"\nbuild_time_vars['TZPATH'] = {_SYSTEM_ZONES!r}\n")


def copy_licences(prefix: Path, runtime: Path, licences: Path) -> None:
    """Of each conda package that a shipped file came from."""
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if any((runtime / name).is_file() for name in package["files"]):
            texts = Path(package["extracted_package_dir"], "info/licenses")
            if not texts.is_dir():
                raise BuildFailed(f"{package['name']} would ship without its licence text")
            shutil.copytree(texts, licences / f"{package['name']}-{package['version']}")
