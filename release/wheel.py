"""The sdist, and from it one wheel for every Python from 3.11 and every glibc from 2.17."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from release import MACHINE, OLDEST_GLIBC, PLATFORM, ROOT, BuildFailed, run


def build_distributions(scratch: Path, out: Path) -> tuple[Path, Path]:
    run("cargo", "--version")
    environment = _environment()
    built = scratch / "built"
    said = run(sys.executable, "-m", "build", "--outdir", built, ROOT, env=environment)
    [sdist], [wheel] = built.glob("*.tar.gz"), built.glob("*.whl")
    audited = scratch / "audited"
    # It refuses a wheel that needs a newer glibc, or that lacks the optional native scanner.
    repair = ("repair", "--plat", PLATFORM, "--only-plat", "--wheel-dir", audited, wheel)
    try:
        run(sys.executable, "-m", "auditwheel", *repair, env=environment)
    except BuildFailed as error:
        raise BuildFailed(f"{error}\nThe build had said:\n{said[-2000:]}") from None
    [wheel] = audited.glob("*-abi3-*.whl")
    return Path(shutil.copy(sdist, out)), Path(shutil.copy(wheel, out))


def _environment() -> dict[str, str]:
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "native/target")).resolve() / "dist"
    cargo_home = os.environ.get("CARGO_HOME", Path.home() / ".cargo")
    return {
        **os.environ,
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
        "CARGO_TARGET_DIR": str(target),
        "CARGO_PROFILE_RELEASE_STRIP": "symbols",
        f"CARGO_TARGET_{MACHINE.upper()}_UNKNOWN_LINUX_GNU_LINKER": str(_old_glibc_linker(target)),
        # Panic messages name source files, which would give the builder's home away.
        "CARGO_ENCODED_RUSTFLAGS": f"--remap-path-prefix={cargo_home}=cargo",
    }


def _old_glibc_linker(target: Path) -> Path:
    """Zig carries the symbol tables of old glibc versions, so no old system is needed."""
    triple = f"{MACHINE}-linux-gnu.{OLDEST_GLIBC}"
    target.mkdir(parents=True, exist_ok=True)
    linker = target / f"link-{triple}"
    linker.write_text(
        "#!/bin/sh\n"
        "# On ARM, rustc asks for a workaround that Zig rejects by name.\n"
        "for each; do shift; case $each in *--fix-cortex-a53*) ;; "
        '*) set -- "$@" "$each" ;; esac; done\n'
        f'exec {shlex.quote(sys.executable)} -m ziglang cc -target {triple} "$@"\n'
    )
    linker.chmod(0o755)
    return linker
