from argparse import Namespace

from lagscope.collector.sink import Sink
from lagscope.model.observations import Bookmark, Origin


def recording_sinks(args: Namespace) -> tuple[list[Sink], dict[Origin, Bookmark]]:
    return [], {}
