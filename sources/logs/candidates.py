"""A log that could be followed, and the reasons for passing one over."""

from lagscope.model.errors import UnusableInput
from lagscope.model.observations import Origin
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.banners import SHORT_BYTES, has_no_record_yet
from lagscope.sources.logs.duplicates import (
    is_excerpt,
    is_json,
    lacks_operations,
    left_out,
    without_copies,
    without_twins,
)
from lagscope.sources.logs.file import LogFile
from lagscope.sources.logs.names import (
    FollowedPath,
    is_compressed_name,
    is_dated,
)
from lagscope.sources.logs.resolve import (
    Log,
    examine,
)
from lagscope.sources.remote.paths import is_there, path_of, real_path


class Candidate:
    """A log that could be followed."""

    def __init__(self, log: Log) -> None:
        named = [match for match in log.matches if match.is_named]
        paths = [match.path for match in named or log.matches]
        path = paths[0]
        if len(named) != 1 or is_compressed_name(path):  # several files, as a glob gives them
            path = path.with_name(log.key[1].name)
            dated = [each for each in paths if is_dated(each.name)]
            path = dated[-1] if dated and not path.exists() else path
        self.key = log.key
        self.is_named = bool(named)
        self.followed = FollowedPath(path)
        self.given = min(named or log.matches, key=lambda match: match.path != path).given
        self.live: LogFile | None = None  # None while it is missing, or has no record
        self.or_events = False  # any log with time stamps will do, as it is named beside others
        self.useless_at = range(0)  # the sizes at which another look would be wasted

    def context(self, origin: Origin) -> LogContext:
        return LogContext(origin, self.given.options, str(self.followed.path), following=True)

    def examine(self) -> None:
        """Find and recognise the live file, if it has grown. Raises UnusableInput."""
        files = self.followed.files()
        size = sum(status.st_size for status in files.values())
        if size in self.useless_at:
            return
        self.live, self.useless_at = None, range(size, size + 1)
        live_path = self.followed.live(files)
        path = live_path or path_of(self.given.path)
        if not is_there(real_path(path)):
            return
        context = self.context(Origin(self.given.server, path.name))
        found = examine(path, context, or_events=self.or_events)
        file = found if isinstance(found, LogFile) else found.file
        if file and file.head and not file.seekable:
            raise UnusableInput(f"{path}: compressed, so it cannot grow; use `lagscope replay`")
        if isinstance(found, LogFile):
            self.live = found if live_path else None
        elif live_path and not (file and has_no_record_yet(file)):
            if size > SHORT_BYTES:  # what is no log when it is long will not soon become one
                self.useless_at = range(size, 2 * size)
            raise found.error

    def has_operations(self) -> bool:
        return self.live is not None and not lacks_operations(self.live)

    def is_worth_following(self) -> bool:
        """For a file that was found, not named.

        Host exports are skipped, since the host is sampled. So is a JSON log without operations
        yet, which may duplicate the text log beside it.
        """
        live = self.live
        return bool(live and live.kind != "host" and not (is_json(live) and lacks_operations(live)))


def duplicates_among(new: list[Candidate], followed: list[Candidate]) -> dict[Candidate, str]:
    """The duplicates, each with the reason. A log that is already followed wins over a new one."""
    everyone = [*(each for each in followed if each.live), *new]
    owners = {each.live.grown(): each for each in everyone if each.live}
    files, copies = without_copies(list(owners))
    _, twins = without_twins([[file] for file in files])
    pairs = [(owners[lesser], owners[fuller]) for lesser, fuller in copies + twins]
    first_names: dict[tuple[str, str], Candidate] = {}
    for each in everyone:
        name = each.key[0], str(real_path(each.followed.path))
        if (first := first_names.setdefault(name, each)) is not each:
            pairs.append((each, first))
    ordered = [pair if pair[0] in new else pair[::-1] for pair in pairs]
    return {
        one: left_out(one.followed.path, kept.followed.path, kept.live.kind if kept.live else "")
        for one, kept in ordered
        # An excerpt that happened to be found first must not displace the full log.
        if (one, kept) in pairs or not _is_fuller(one.live, kept.live)
    }


def _is_fuller(new: LogFile | None, old: LogFile | None) -> bool:
    if not new or not old or new.head.startswith(old.head) or new.kind != "access":
        return False
    return is_excerpt([old.grown()], [new])
