import subprocess

import pytest

from lagscope.cli.commands.completion import script_for
from lagscope.cli.grammar import COMMANDS, command_parser
from lagscope.cli.main import main


def offered_by_bash(line, cwd=None):
    ask = 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _shtab_lagscope; echo "${COMPREPLY[@]}"'
    script = f"{script_for('bash')}\n{ask}"
    command = ["bash", "-s", *line.split(" ")]
    done = subprocess.run(command, input=script, cwd=cwd, capture_output=True, text=True)
    assert done.stderr == ""
    return set(done.stdout.split())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("lagscope ", set(COMMANDS)),
        ("lagscope --stati", {"--station", "--station-map"}),
        ("lagscope summary --output ", {"text", "csv", "jsonl", "brief"}),
        ("lagscope top --fields sh", {"share_pct"}),
        ("lagscope top --by c", {"client"}),
        ("lagscope replay --tz UTC ac", {"access.log", "accounts"}),
        ("lagscope record --dir ac", {"accounts"}),
        ("lagscope completion ", {"bash", "zsh"}),
    ],
)
def test_bash_completes_commands_options_values_and_files(tmp_path, line, words):
    (tmp_path / "access.log").touch()
    (tmp_path / "accounts").mkdir()
    assert offered_by_bash(line, tmp_path) == words


@pytest.mark.parametrize("command", COMMANDS)
def test_bash_knows_every_option(command):
    options = set(command_parser(command)._option_string_actions)
    assert offered_by_bash(f"lagscope {command} -") == options


def test_an_unknown_shell_is_told_the_choices(capsys):
    assert main(["completion", "csh"]) == 2
    assert "name bash or zsh" in capsys.readouterr().err
