"""Text that is repainted only when it changes, which matters over a slow link."""

from rich.text import Text
from textual.widgets import Static

from lagscope.tui.state.screen_state import Notice
from lagscope.tui.text import safe


class Lines(Static):
    WRAPS = False
    ALLOW_SELECT = False
    _shown: tuple[Text, ...] = ()

    def show(self, *lines: Text) -> None:
        if lines != self._shown:
            resized, self._shown = len(lines) != len(self._shown) or self.WRAPS, lines
            self.update(Text("\n").join(lines), layout=resized)


class NoticeLines(Lines):
    """It lies over the foot of a screen."""

    WRAPS = True

    def show_notice(self, notice: Notice | None) -> None:
        self.display = notice is not None
        if notice:
            self.set_class(notice.is_problem, "problem")
            self.show(safe(notice.text))
