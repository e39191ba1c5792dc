"""Every way to install, used outside the checkout. Needs cargo, micromamba and the registries."""

import csv
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from subprocess import run as run_process

import pytest

from lab.processes import run
from lab.tmux import terminal
from tests.outputs.opendj_log import search_lines

ROOT = Path(__file__).parents[2]
NOBODY = 65534

pytestmark = [pytest.mark.timeout(1800), pytest.mark.xdist_group("install")]


@pytest.fixture(scope="module")
def outside():
    """Unlike pytest's own folders, another user can enter it."""
    with tempfile.TemporaryDirectory(prefix="lagscope install ") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "access").write_text(search_lines([1, 2, 30]))
        (folder / "access").chmod(0o644)
        yield folder


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """LAGSCOPE_DIST names a finished build to test, in place of a new one."""
    if "LAGSCOPE_DIST" in os.environ:
        return Path(os.environ["LAGSCOPE_DIST"]).resolve()
    folder = tmp_path_factory.mktemp("dist")
    run([sys.executable, "-m", "release", "--out", folder], env={"PYTHONPATH": str(ROOT)})
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    [wheel] = dist.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def unpacked(dist, outside):
    [archive] = dist.glob("*-linux-*.tar.gz")
    run(["tar", "xf", archive, "-C", outside])
    [home] = outside.glob("lagscope-*")
    return home


def output_of(command, cwd, **options):
    options.setdefault("env", {"PATH": os.defpath})
    done = run_process(command, cwd=cwd, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def installed(requirement, folder, python=sys.executable, *, cargo=True):
    run([python, "-m", "venv", folder])
    env = dict(os.environ)
    if not cargo:  # which Debian would put in /usr/bin
        (tools := folder / "tools").mkdir()
        for tool in ("git", "sh", "uname"):
            (tools / tool).symlink_to(shutil.which(tool))
        env["PATH"] = str(tools)
    output_of([folder / "bin/python", "-m", "pip", "install", requirement], folder, env=env)
    return folder / "bin/lagscope"


def assert_works(lagscope, cwd, scanner, **options):
    def rows(*arguments):
        text = output_of([lagscope, *arguments, "--output", "csv"], cwd, **options)
        return list(csv.DictReader(text.splitlines()))

    assert scanner in output_of([lagscope, "--version"], cwd, **options)
    demo = rows("demo")
    assert max(float(row["gc_max_ms"] or 0) for row in demo) > 100
    [second] = rows("replay", "access", "--tz", "Asia/Kolkata")
    assert (second["ops"], float(second["peak_ms"])) == ("3", 30)
    assert second["time"].endswith("+05:30")


def assert_the_screen_works(lagscope, cwd):
    with terminal([lagscope, "demo"], cwd=cwd) as screen:
        screen.wait_for(re.compile("peak", re.IGNORECASE))
        screen.press("q")
        assert screen.wait_for_exit() == 0


def test_the_wheel_holds_one_package_with_the_kernel_and_every_data_file(wheel):
    assert re.search(r"-cp311-abi3-.*manylinux_2_17_", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert {name.partition("/")[0] for name in names} == {"lagscope"}
    assert len([name for name in names if name.endswith(".abi3.so")]) == 1
    tracked = run(["git", "-C", ROOT, "ls-files", "lagscope", "parsers", "sources", "tui"]).split()
    files = [name.removeprefix("lagscope/") for name in tracked if (ROOT / name).is_file()]
    assert {f"lagscope/{name}" for name in files} - names == set()


def test_the_wheel_works_without_a_compiler(wheel, outside, tmp_path):
    lagscope = installed(wheel, tmp_path, cargo=False)
    assert_works(lagscope, outside, "(native)")
    assert_the_screen_works(lagscope, outside)


def test_a_git_url_builds_the_kernel(outside, tmp_path, monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", os.environ.get("CARGO_TARGET_DIR", str(tmp_path / "t")))
    assert_works(installed(f"git+{ROOT.as_uri()}", tmp_path), outside, "(native)")


def test_without_cargo_the_sdist_installs_and_says_that_it_is_slower(dist, outside, tmp_path):
    [sdist] = (each for each in dist.glob("*.tar.gz") if "-linux-" not in each.name)
    lagscope = installed(sdist, tmp_path, cargo=False)
    assert_works(lagscope, outside, "(portable, the slower path)")
    assert "slower" in output_of([lagscope, "doctor", "access"], outside)


def test_the_archive_runs_through_a_symlink_for_a_plain_user_with_nothing_on_the_path(
    unpacked, outside
):
    """Its interpreter is also the newest Python that lagscope supports."""
    link = outside / "link"
    link.symlink_to(unpacked.relative_to(outside) / "bin/lagscope")
    options = {"env": {"PATH": "/nonexistent", "PYTHONHOME": "/old/python"}}
    if os.geteuid() == 0:
        options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    assert_works(link, outside, "(native)", **options)
    output_of([link, "watch", "access", "--duration", "1s"], outside, **options)
    assert_the_screen_works(link, outside)


def test_the_archives_python_has_every_module_that_lagscope_imports(unpacked, outside):
    imports = {
        match[1] or match[2]
        for source in unpacked.glob("runtime/lib/*/site-packages/lagscope/**/*.py")
        for match in re.finditer(
            r"(?m)^\s*(?:from ([\w.]+) import |import ([\w.]+)$)", source.read_text()
        )
    }
    assert {"textual.app", "psutil", "serial"} <= imports
    wanted = [name for name in imports if not name.startswith(("backports", "_typeshed"))]
    [python] = unpacked.glob("runtime/bin/python*")
    output_of([python, "-I", "-c", f"import {', '.join(wanted)}"], outside)


def test_the_archive_needs_no_new_glibc(unpacked):
    binaries = [*unpacked.glob("runtime/bin/*"), *unpacked.rglob("*.so*")]
    needed = re.findall(r"GLIBC_2\.(\d+)", run(["readelf", "--version-info", *binaries]))
    assert max(map(int, needed)) <= 17


def test_the_archive_has_its_manual_and_licences_and_no_path_of_the_builder(dist, unpacked):
    manual = run(["man", "--warnings", "-l", unpacked / "share/man/man1/lagscope.1"])
    assert "--station-map" in manual
    for pattern in ("licences/python-*/*", "licences/openssl-*/*", "licences/rust-pyo3-*/*"):
        assert list(unpacked.glob(pattern))
    private = [f"{ROOT}/", f"{Path.home()}/.cargo", "lagscope-release-"]
    with tarfile.open(next(dist.glob("*-linux-*.tar.gz"))) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            content = archive.extractfile(member).read()
            assert not [path for path in private if path.encode() in content], member.name
