"""Random histories of a log, checked against a plain list of what was written.

Every line must be counted once, or the output must say that it was not. `test_model.py` runs a few
seeds; `python -m tests.logs.model 10000` runs that many, and `... 1 4711` that seed alone.
"""

import random
import tempfile
from pathlib import Path

from tests.logs.model.following import check_following
from tests.logs.model.replaying import check_replay


def check(seed):
    """Returns a name for the kind of case that it was."""
    with tempfile.TemporaryDirectory(prefix="lagscope-model-") as folder:
        return (check_following if seed % 4 else check_replay)(random.Random(seed), Path(folder))
