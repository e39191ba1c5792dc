"""The report in a real browser."""

import os
import re
import subprocess
from zipfile import ZipFile

import pytest

from tests.dump.incidents import opendj
from tests.product import lagscope

HOSTILE = "<script>document.title=`ran`</script><img src=x onerror=document.title=`ran`>"
# The page's own policy forbids scripts, so the measuring is done by a page around it.
MEASURING = """<iframe src="report.html" width="1200" height="900"></iframe><script>
onload = () => {
  const page = frames[0].document;
  const style = (name) => frames[0].getComputedStyle(page.querySelector(name));
  document.body.textContent = [
    `title=${page.title}`, `background=${style("body").backgroundColor}`,
    `fill=${style(".request .area").fill}`,
    `spike=${page.querySelector(".request .area").getBBox().height > 50}`,
    `overflow=${page.documentElement.scrollWidth > 1200}`,
    `fetched=${frames[0].performance.getEntriesByType("resource").length}`,
    `elements=${page.querySelectorAll("script, img").length}`,
    `shown=${page.body.innerText.includes("<script>document.title")}`,
  ].join(";") + ";";
};
</script>"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "access").write_text(opendj(base=HOSTILE))
    assert lagscope("dump", "access", "--out", "dump.zip", cwd=folder).returncode == 0
    with ZipFile(folder / "dump.zip") as dump:
        dump.extract("report.html", folder)
    (folder / "measuring.html").write_text(MEASURING)
    return folder


@pytest.mark.parametrize(
    ("scheme", "background", "fill"),
    [(1, "rgb(246, 247, 249)", "rgb(178, 106, 0)"), (0, "rgb(15, 18, 24)", "rgb(240, 177, 60)")],
    ids=["light", "dark"],
)
def test_it_is_drawn_with_its_styles_and_log_text_stays_text(folder, scheme, background, fill):
    browser = subprocess.run(
        [
            "chromium",
            "--headless",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            "--disable-gpu",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--allow-file-access-from-files",
            f"--blink-settings=preferredColorScheme={scheme}",
            f"--user-data-dir={folder / f'profile{scheme}'}",
            "--dump-dom",
            (folder / "measuring.html").as_uri(),
        ],
        capture_output=True,
        text=True,
        check=True,
        timeout=200,
    )
    measured = dict(re.findall(r"(\w+)=([^;]*);", browser.stdout.rpartition("<body>")[2]))
    assert measured.pop("title").startswith("OpenDJ, 2024-03-05")
    assert measured == {
        "background": background,
        "fill": fill,
        "spike": "true",
        "overflow": "false",
        "fetched": "0",
        "elements": "0",
        "shown": "true",
    }
