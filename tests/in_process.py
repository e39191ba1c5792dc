"""Runs the real command in this process, which is quicker than `tests.product`."""

import contextlib
import io
import json

from lagscope.cli.main import main


class _Utf8Output(io.StringIO):
    encoding = "utf-8"  # without one, charts are drawn in ASCII


def command(*arguments):
    """The exit status, standard output and standard error."""
    out, err = _Utf8Output(), _Utf8Output()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(each) for each in arguments])
    return status, out.getvalue(), err.getvalue()


def output(*arguments):
    status, out, err = command(*arguments)
    assert status == 0, err
    return out


def rows(*arguments):
    return [json.loads(line) for line in output(*arguments, "--output", "jsonl").splitlines()]


def refusal(*arguments):
    status, out, err = command(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1), err
    return err
