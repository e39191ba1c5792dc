"""One .tar.gz with the interpreter inside, for servers that are offline or have an old Python."""

import json
import shutil
import tarfile
from pathlib import Path

from lagscope import __version__
from lagscope.cli.commands.completion import script_for
from release import MACHINE, PLATFORM, ROOT, run
from release.interpreter import PYTHON, copy_licences, copy_runtime, fetch_python
from release.manual import manual_page

# -I keeps the server's own PYTHONPATH and the working directory out, and -B writes nothing here.
_LAUNCHER = f"""\
#!/bin/sh
self=$(command -p readlink -f -- "$0")
exec "${{self%/*/*}}/runtime/bin/{PYTHON}" -I -B -m lagscope "$@"
"""


def build_archive(wheel: Path, scratch: Path, out: Path) -> Path:
    home = scratch / f"lagscope-{__version__}"
    prefix, runtime = scratch / "conda", home / "runtime"
    python = fetch_python(prefix)
    copy_runtime(prefix, runtime)
    copy_licences(prefix, runtime, home / "licences")
    _copy_crate_licences(home / "licences")
    _install(python, wheel, runtime)
    texts = {
        "bin/lagscope": _LAUNCHER,
        "share/man/man1/lagscope.1": manual_page(),
        "share/bash-completion/completions/lagscope": script_for("bash"),
        "share/zsh/site-functions/_lagscope": script_for("zsh"),
        "LICENSE": (ROOT / "LICENSE").read_text(),
    }
    for name, text in texts.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    (home / "bin/lagscope").chmod(0o755)
    for folder in ("docs", "examples"):
        shutil.copytree(ROOT / folder, home / folder)
    archive = out / f"{home.name}-linux-{MACHINE}.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=6, format=tarfile.GNU_FORMAT) as tar:
        tar.add(home, home.name, filter=_for_anyone)
    return archive


def _install(python: Path, wheel: Path, runtime: Path) -> None:
    """Each package's licence stays in its .dist-info. tzdata is for hosts without zone files."""
    packages = runtime / "lib" / PYTHON / "site-packages"
    run(
        *(python, "-I", "-m", "pip", "install", "--no-compile", "--target", packages),
        *("--only-binary", ":all:", "--platform", PLATFORM, wheel, "tzdata"),
    )
    shutil.rmtree(packages / "bin")
    for origin in packages.glob("*.dist-info/direct_url.json"):
        origin.unlink()
    # By hash, because a copy changes file times, and the user may be unable to write here.
    compiling = ("-q", "-j0", "--invalidation-mode", "checked-hash", "-s", runtime)
    run(python, "-I", "-m", "compileall", *compiling, runtime / "lib")


def _copy_crate_licences(licences: Path) -> None:
    """Copy the licences of the Rust crates that the native scanner is built from."""
    listing = run(
        *("cargo", "metadata", "--format-version", "1", "--locked", "--all-features"),
        *("--filter-platform", f"{MACHINE}-unknown-linux-gnu"),
        cwd=ROOT / "native",
    )
    for crate in json.loads(listing)["packages"]:
        folder = licences / f"rust-{crate['name']}-{crate['version']}"
        for text in Path(crate["manifest_path"]).parent.glob("LICENSE*"):
            folder.mkdir(exist_ok=True)
            shutil.copy(text, folder)


def _for_anyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member
