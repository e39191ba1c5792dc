"""A process that keeps the page cache full of dirty pages, as a careless backup does."""

import sys
import time
from pathlib import Path

_MB = 1 << 20
_LONGEST_S = 60


def _main(file: Path) -> None:
    # Should memory run out, the kernel takes this process and its ballast, not the server.
    Path("/proc/self/oom_score_adj").write_text("1000")
    ballast = memoryview(b"x" * (64 * _MB))
    deadline = time.monotonic() + _LONGEST_S
    with file.open("wb", buffering=0) as stream:
        file.unlink()
        print("ready", flush=True)
        while time.monotonic() < deadline:
            stream.write(ballast[: _MB // 4])
            time.sleep(0.002)


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
