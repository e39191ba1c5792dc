"""Every command in the manual and in --help runs, and every link leads somewhere."""

import lzma
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from lagscope.cli.grammar import COMMANDS
from tests.e2e.namespaces import ALONE
from tests.product import INCIDENT

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "lab" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def documented_commands():
    for page in PAGES:
        for block in re.findall(r"```(?:sh|text)\n(.*?)```", page.read_text(), re.DOTALL):
            lines = block.replace("\\\n", "").splitlines()
            if commands := [line for line in lines if re.search(r"(^|\| )lagscope\b", line)]:
                yield pytest.param(commands, id=f"{page.name}: {commands[0]}")
    for name, command in COMMANDS.items():
        yield pytest.param(command.examples, id=f"{name} --help")


@pytest.fixture(scope="module")
def incident():
    names = ("access.log", "gc.log", "sar.csv")
    return {name: lzma.decompress((INCIDENT / f"{name}.xz").read_bytes()) for name in names}


@pytest.fixture
def home(tmp_path, incident):
    """What the examples take for granted. Following ends by itself, through the configuration."""
    files = {
        "logs/access": incident["access.log"],
        "logs/gc.log": incident["gc.log"],
        "sar.csv": incident["sar.csv"],
        "access.log": b'shop:80 ::1 - - [01/Jan/2026:00:00:00 +0000] "GET / HTTP/1.1" 200 12 512\n',
        "benchmark": b"#!/bin/sh\nsleep 1\n",
        ".config/lagscope/config.toml": b'duration = "2s"\nsettle = "1s"\n',
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "benchmark").chmod(0o755)
    return tmp_path


@pytest.mark.parametrize("commands", documented_commands())
def test_the_commands_run(commands, home):
    if not any("--dir before" in command for command in commands):
        for run in ("before", "after"):
            (home / run).symlink_to("logs")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "XDG_CONFIG_HOME": str(home / ".config")}

    for command in commands:
        done = subprocess.run(
            [
                *ALONE,
                "bash",
                "-o",
                "pipefail",
                "-c",
                command.replace("/dev/tty", "./tty"),
            ],  # no real port
            cwd=home,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        assert done.stdout or re.search(r"lagscope (record|dump) ", command), command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
