"""The man page, from the definitions that parse the command line: `python -m release.manual`."""

from argparse_manpage.manpage import Manpage

from lagscope import __version__
from lagscope.cli.grammar import COMMANDS, build_parser

_SECTIONS = {
    "exit status": """\
.TP
.B 0
Success, also when the reader of a pipe has gone.
.TP
.B 2
Wrong usage or unusable input. One line on standard error names the cause and the remedy.""",
    "environment": """\
.TP
.B LAGSCOPE_PORTABLE=1
Scan logs in Python, without the native scanner.""",
    "files": """\
.TP
.I ~/.config/lagscope/config.toml
Default options, under their long names. XDG_CONFIG_HOME moves it.""",
}


def manual_page() -> str:
    about = {
        "project_name": "lagscope",
        "version": __version__,
        "manual_title": "User Commands",
        "description": "find out why a server was slow just then",
    }
    parser = build_parser()
    parser.epilog = None  # the library leaves out each command's examples, so all go in one place
    page = Manpage(parser, about, format="single-commands-section")
    lines = (line for command in COMMANDS.values() for line in command.examples)
    examples = "\n".join([".nf", *lines, ".fi"]).replace("-", r"\-")
    for heading, content in {"examples": examples, **_SECTIONS}.items():
        page.add_section(heading, ">", content)
    return str(page)


if __name__ == "__main__":
    print(manual_page(), end="")
