from lagscope.cli.grammar import COMMANDS, command_parser
from release.manual import manual_page


def test_the_man_page_has_every_command_with_its_options_and_examples():
    page = manual_page().replace("\\-", "-")
    _, *sections = page.split("\n.SS ")
    assert len(sections) == len(COMMANDS)
    for (name, command), section in zip(COMMANDS.items(), sections, strict=True):
        options = set(command_parser(name)._option_string_actions) - {"-h", "--help"}
        assert [option for option in options if option not in section] == []
        assert set(command.examples) <= set(page.splitlines())
