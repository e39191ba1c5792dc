import csv
import html
import io
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.dump.incidents import members, opendj
from tests.in_process import output

HOSTILE = [
    "<script>alert`1`</script><img src=x onerror=y>",
    "</title></svg></style><b id=x>",
    "[link](https://example.com/x) ![i](x) **bold** `code` a|b _it_ &lt; \\",
    "https://example.com/x @someone",
    "\x1b[31m\x1b]0;title\x07\u202e",
]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def dumped(tmp_path, text, name="access"):
    (tmp_path / name).write_text(opendj(base=text))
    output("dump", tmp_path / name, "--out", tmp_path / "dump.zip")
    return {
        name: data.decode(errors="replace") for name, data in members(tmp_path / "dump.zip").items()
    }


def rendered(markdown):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))


@pytest.fixture(scope="module")
def harmless(tmp_path_factory):
    return dumped(tmp_path_factory.mktemp("harmless"), "dc=example")


@pytest.mark.parametrize("text", HOSTILE)
def test_log_text_adds_no_markup_and_no_escape(tmp_path, harmless, text):
    held = dumped(tmp_path, text, name="<i>access")
    shown = ascii(text)[1:-1] if "\x1b" in text else text
    for name, parse in (("report.html", Page), ("summary.md", rendered)):
        page, usual = parse(held[name]), parse(harmless[name])
        assert shown in page.text
        assert (page.tags, page.attributes) == (usual.tags, usual.attributes)
    assert "https://" not in html.unescape(held["summary.md"])
    for name in ("report.html", "summary.md", "outliers.csv"):
        assert not {"\x1b", "\x07", "\u202e"} & set(held[name])
    assert text in held["raw/_i_access"]


def test_log_text_is_never_a_formula(tmp_path):
    (tmp_path / "access").write_text(opendj(client="=cmd()"))
    output("dump", tmp_path / "access", "--out", tmp_path / "dump.zip")
    [row] = csv.DictReader(io.StringIO(members(tmp_path / "dump.zip")["outliers.csv"].decode()))
    assert row["client"] == "'=cmd()"


def test_the_report_needs_nothing_from_outside(harmless):
    page = Page(harmless["report.html"])
    assert "default-src 'none'" in harmless["report.html"]
    assert not page.tags & {"script", "link", "img", "iframe"}
    assert "://" not in harmless["report.html"]
    assert "Not recorded: CPU" in page.text
