"""The moving "now" of a replay."""

from lagscope.model.inputs import Window

SPEEDS = (0.25, 0.5, 1, 2, 5, 10, 30, 60, 300, 1800)


class Playback:
    def __init__(self, speed: float | None) -> None:
        self.speed = speed or 1
        self.playing = False
        self.now: float | None = None  # None: nothing is held back

    def play_from(self, time: float) -> None:
        self.now, self.playing = time, True

    def reveal_all(self) -> None:
        self.now, self.playing = None, False

    def reveal(self, time: float) -> None:
        if self.now is not None:
            self.now = max(self.now, time)

    def advance(self, seconds: float, loaded: Window, complete: bool) -> None:
        if self.playing and self.now is not None:
            self.now = min(self.now + seconds * self.speed, loaded.end)
            if complete and self.now == loaded.end:
                self.reveal_all()

    def shown(self, loaded: Window) -> Window:
        if self.now is None:
            return loaded
        return Window(loaded.start, min(loaded.end, max(loaded.start + 1, int(self.now))))

    def faster(self) -> None:
        self.speed = next((each for each in SPEEDS if each > self.speed), self.speed)

    def slower(self) -> None:
        self.speed = next((each for each in reversed(SPEEDS) if each < self.speed), self.speed)
