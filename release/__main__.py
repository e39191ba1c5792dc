import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from release import ROOT, BuildFailed
from release.archive import build_archive
from release.wheel import build_distributions


def main() -> None:
    parser = ArgumentParser(
        prog="python -m release",
        description="Build the sdist, the manylinux wheel and the self-contained archive.",
    )
    parser.add_argument("--out", type=Path, default=ROOT / "dist", metavar="DIR")
    parser.add_argument("--no-archive", action="store_true", help="for a host without micromamba")
    args = parser.parse_args()
    out = args.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="lagscope-release-") as scratch:
        sdist, wheel = build_distributions(Path(scratch), out)
        print(sdist, wheel, sep="\n", flush=True)
        if not args.no_archive:
            print(build_archive(wheel, Path(scratch), out))


try:
    main()
except BuildFailed as error:
    sys.exit(f"release: {error}")
