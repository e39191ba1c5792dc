"""What a running app has on its screen, without a terminal."""

from rich.segment import Segment
from textual._compositor import LayoutUpdate

from lagscope.tui.app import LagscopeApp


def frame_of(app: LagscopeApp) -> list[list[Segment]]:
    """Row by row, as Textual's own screenshots get it."""
    update = app.screen._compositor.render_update(full=True, screen_stack=app._background_screens)
    assert isinstance(update, LayoutUpdate)
    return [[segment for strip in row for segment in strip] for row in update.strips]
