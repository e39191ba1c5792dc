"""What an output implements to be told of things as they happen."""

from collections.abc import Sequence

from lagscope.analysis.figures import Second
from lagscope.model.observations import Observation
from lagscope.model.outliers import Outlier
from lagscope.model.stops import StopChange


class Sink:
    """Override what is of interest.

    Every call comes from the collector's thread. When following, none may wait for a terminal, a
    disk or a device: hand the work to a thread. A `LagscopeError` ends the run with its message.
    """

    wants_seconds = False
    wants_outliers = False

    def observed(self, observations: Sequence[Observation]) -> None:
        """A batch as it came from one feed, possibly with some from outside the window."""

    def stops_changed(self, change: StopChange) -> None:
        """A stop in the window now counts, in place of those that it contains."""

    def settled(self, seconds: Sequence[Second]) -> None:
        """Seconds that are final, each once for each server, in order."""

    def concluded(self, outlier: Outlier) -> None:
        """An episode is over and its seconds have settled. Told once."""

    def warned(self, text: str) -> None:
        """lagscope itself has something to say. This call alone may come from any thread."""

    def ticked(self, now: float) -> None:
        """When following: about once a second."""

    def close(self) -> None:
        """The run is over, and everything has been told."""
