"""How far a log has got, judged so that one stray stamp moves nothing."""

_ORDINARY_STEP_S = 60
_PLAUSIBLE_LAST_GAP_S = 7 * 86_400


class LogClock:
    """Follows the stamps in file order. A leap counts once the next stamp bears it out."""

    def __init__(self) -> None:
        self.first: int | None = None
        self.latest: int | None = None
        self.doubted: int | None = None
        self._current = 0  # where the log is now; behind `latest` after a true step back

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
        else:
            # A quiet log leaps from line to line, but only forwards.
            if self.latest is None:
                if 0 < epoch - doubted <= _PLAUSIBLE_LAST_GAP_S:
                    self.trust()
            elif self._current < doubted < epoch:
                self.trust()
            self.doubted = epoch

    def trust(self) -> None:
        """Accept the stamp that is in doubt."""
        if self.doubted is not None:
            self._accept(self.doubted)
            self.doubted = None

    def trust_if_near(self, now: float) -> None:
        if self.doubted is not None and abs(self.doubted - now) <= _ORDINARY_STEP_S:
            self.trust()

    def finish(self) -> None:
        """No stamp will follow to bear out the last one, so it stands if it could be true."""
        if self.doubted is not None and (
            self.latest is None or 0 < self.doubted - self.latest <= _PLAUSIBLE_LAST_GAP_S
        ):
            self.trust()

    def _accept(self, epoch: int) -> None:
        self._current = epoch
        if self.first is None or epoch < self.first:
            self.first = epoch
        if self.latest is None or epoch > self.latest:
            self.latest = epoch
