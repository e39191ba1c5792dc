"""Tracks how far in time a log has got, without being misled by a single stray timestamp."""

_ORDINARY_STEP_S = 60
_PLAUSIBLE_LAST_GAP_S = 7 * 86_400
_LONGEST_COVERED_ETIME_S = 3600
_MOST_ENDINGS = 1000


class LogClock:
    """Follows the stamps in file order. A jump counts only once the next stamp confirms it."""

    def __init__(self) -> None:
        self.first: int | None = None
        self.latest: int | None = None
        self.doubted: int | None = None
        self._current = 0  # where the log is now; behind `latest` after a true step back
        self._passed_over: int | None = None  # in doubt before the one that is now
        self._endings: dict[int, int] = {}  # by when the operation began
        self._last_ending = 0

    def see(self, epoch: int) -> None:
        doubted = self.doubted
        if self.latest is not None and abs(epoch - self._current) <= _ORDINARY_STEP_S:
            self.doubted = None
            self._accept(epoch)
        elif doubted is None or epoch == doubted:
            self.doubted = epoch
        elif abs(epoch - doubted) <= _ORDINARY_STEP_S:
            self.trust()
            self._accept(epoch)
        elif self._passed_over is not None and abs(epoch - self._passed_over) <= _ORDINARY_STEP_S:
            self.doubted = self._passed_over  # the stray was the stamp between them
            self.trust()
            self._accept(epoch)
        else:
            self._passed_over = doubted
            # A quiet log jumps from line to line, but only forwards.
            if self.latest is None:
                if 0 < epoch - doubted <= _PLAUSIBLE_LAST_GAP_S:
                    self.trust()
            elif self._current < doubted < epoch:
                self.trust()
            self.doubted = epoch

    def see_ending(self, began: int, ended: int) -> None:
        """Where stamps mark the start, a slow operation ends after the latest of them."""
        if ended - began <= _LONGEST_COVERED_ETIME_S and len(self._endings) < _MOST_ENDINGS:
            self._endings[began] = max(ended, self._endings.get(began, 0))

    def reach(self) -> int:
        """The last second that the log tells of."""
        latest = self.latest or 0
        for began in [began for began in self._endings if began <= latest]:
            self._last_ending = max(self._last_ending, self._endings.pop(began))
        return max(latest, self._last_ending)

    def trust(self) -> None:
        """Accept the stamp that is in doubt."""
        if self.doubted is not None:
            self._accept(self.doubted)
            self.doubted = None

    def trust_if_near(self, now: float) -> None:
        if self.doubted is not None and abs(self.doubted - now) <= _ORDINARY_STEP_S:
            self.trust()

    def finish(self) -> None:
        """At the end of the log, accept an unconfirmed last stamp if it is plausible."""
        if self.doubted is not None and (
            self.latest is None or 0 < self.doubted - self.latest <= _PLAUSIBLE_LAST_GAP_S
        ):
            self.trust()

    def _accept(self, epoch: int) -> None:
        self._current, self._passed_over = epoch, None
        if self.first is None or epoch < self.first:
            self.first = epoch
        if self.latest is None or epoch > self.latest:
            self.latest = epoch
