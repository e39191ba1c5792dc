"""Discovery reads the logs of whatever servers it finds, so a test must show it only its own."""

ALONE = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
