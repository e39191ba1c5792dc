"""Makes every picture here from the real app, on the incidents that `lagscope demo` plays.

Run it as `python -m screenshots.make`. It needs librsvg2-bin and fonts-dejavu-core.
"""

import asyncio
from collections.abc import Sequence
from datetime import UTC
from pathlib import Path
from typing import NamedTuple

import lagscope
from lab.processes import program, run
from lagscope.collector.replay import ReplaySession
from lagscope.collector.server import RunOptions
from lagscope.collector.session import Session
from lagscope.model.inputs import Input
from lagscope.tui.app import LagscopeApp
from lagscope.tui.options import ScreenOptions
from lagscope.tui.state.screen_state import State
from screenshots.frames import frame_of
from screenshots.svg import DARK, LIGHT, Theme, picture


class Shot(NamedTuple):
    name: str
    keys: Sequence[str]
    size: tuple[int, int]
    theme: Theme = DARK
    demo: str = "ldap"


# Wide enough for each of the recording's seconds to have a column.
WIDE = 138
SHOTS = (
    Shot("main", [], (WIDE, 44)),
    Shot("details", ["enter"], (WIDE, 40)),
    Shot("latency", ["down", "3"], (WIDE, 40)),
    Shot("web", ["down"], (WIDE, 40), demo="web"),
    Shot("top", ["down", "down", "down", "4"], (WIDE, 22), demo="web"),
    Shot("gauges", ["p", "9"], (WIDE, 26)),
    Shot("small-light", [], (80, 24), LIGHT, "web"),
)


async def take(session: Session, shot: Shot, folder: Path) -> Path:
    app = LagscopeApp(State(session, ScreenOptions(zone=UTC)))
    async with app.run_test(size=shot.size) as pilot:
        await pilot.press(*shot.keys)
        app.state.jobs.wait()
        await app.redraw()
        await pilot.pause()
        svg = picture(frame_of(app), shot.size[0], shot.theme)
    path = folder / f"{shot.name}.png"
    run([program("rsvg-convert", "librsvg2-bin"), "--zoom", "1.5", "--output", path], stdin=svg)
    return path


def main() -> None:
    for shot in SHOTS:
        incident = Path(lagscope.__file__).with_name(f"demo-{shot.demo}.zip")
        session = ReplaySession([Input(str(incident))], RunOptions(charts=True, outliers=True))
        session.run()
        print(asyncio.run(take(session, shot, Path(__file__).parent)))


if __name__ == "__main__":
    main()
