"""Real shells, with the Tab key."""

import pytest

from lab.processes import program
from lab.tmux import terminal
from lagscope.cli.commands.completion import script_for

SHELLS = {
    "bash": (["--norc"], "source ./_lagscope"),
    "zsh": (["-f"], "fpath=($PWD $fpath); autoload -U compinit; compinit -u -D"),
}
COMPLETIONS = {
    "lagscope outl": "lagscope outliers",
    "lagscope replay --output js": "lagscope replay --output jsonl",
    "lagscope replay --from -1m acc": "lagscope replay --from -1m access.log",
    "lagscope acc": "lagscope access.log",
    "lagscope access.log --metr": "lagscope access.log --metrics",
    "lagscope watch --metrics 9464 acc": "lagscope watch --metrics 9464 access.log",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, tmp_path):
    (tmp_path / "access.log").touch()
    (tmp_path / "_lagscope").write_text(script_for(shell))
    flags, loading = SHELLS[shell]
    command = [program(shell, shell), *flags]
    with terminal(command, cwd=tmp_path, env={"HISTFILE": "/dev/null"}) as screen:
        screen.type(f"{loading}; echo ready$((6 * 7))\n")
        screen.wait_for("ready42")
        for typed, completed in COMPLETIONS.items():
            screen.type(f"{typed}\t")
            screen.wait_for(completed, 30)
            screen.press("C-u")
