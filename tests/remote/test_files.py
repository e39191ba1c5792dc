"""Logs that are read through a shell give what they give when read directly."""

import gzip
import random
from unittest.mock import patch

from lagscope.model.inputs import Input, Window
from lagscope.sources.remote.link import Link
from tests.logs.logs import T0, Watcher, append, ldap, numbered, ops, replay, seconds, totals, write
from tests.logs.model import following as model


def check_history(host, seed, folder):
    class FarHistory(model.History):
        def poll(self):
            host.files.stored.begin_round()
            super().poll()

    def far_input(path, options):
        return Input(f"far:{path}", options=options)

    with patch.multiple(model, History=FarHistory, Input=far_input):
        return model.check_following(random.Random(seed), folder)


def test_every_line_is_counted_once_through_random_rotations(host, tmp_path_factory):
    for seed in range(3):
        check_history(host, seed, tmp_path_factory.mktemp("history"))


def test_a_rotated_set_is_replayed_from_a_glob(host, tmp_path):
    write(tmp_path / "access.2.gz", gzip.compress(ldap(0, 300)))
    write(tmp_path / "access.1", ldap(300, 300))
    write(tmp_path / "access", ldap(600, 300))
    far = replay(f"far:{tmp_path}/acc*")
    assert ops(far) == 900
    assert seconds(far) == seconds(replay(f"far:{tmp_path}")) == seconds(replay(tmp_path))


def test_a_window_is_fetched_without_the_rest(host, tmp_path):
    log, window = (
        write(tmp_path / "access", ldap(0, 20_000, rate=0.1)),
        Window(T0 + 9000, T0 + 9600),
    )
    sizes, run = [], Link.run

    def counting(link, *scripts):
        outputs = run(link, *scripts)
        sizes.extend(map(len, outputs))
        return outputs

    with patch.object(Link, "run", counting):
        far = replay(f"far:{log}", window=window)
    assert totals(far) == totals(replay(log, window=window))
    assert 60 <= ops(far) < 1000
    assert sum(sizes) < log.stat().st_size * 0.6


def test_a_lost_link_loses_no_line(host, tmp_path):
    log = write(tmp_path / "access", numbered(0, 500))
    with Watcher(f"far:{log}") as watcher:
        append(log, numbered(500, 500))
        host.files.stored.begin_round()
        watcher.poll()
        host.link._shell.stdin.close()
        append(log, numbered(1000, 500))
        log.rename(tmp_path / "access.1")
        write(log, numbered(1500, 500))
        for _ in range(2):
            host.files.stored.begin_round()
            watcher.poll()
    assert ops(watcher.seen) == 1500


def test_a_name_is_never_run_or_expanded(host, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("$(touch ran)", "`touch ran`;touch ran", 'it\'s "q" \\ *', "-rf", "Zoë log"):
        write(tmp_path / "logs" / name, ldap(0, 50))
        host.files.stored.begin_round()
        assert ops(replay(f"far:{tmp_path}/logs/{name}")) == 50, name
        assert ops(replay(f"far:/~/logs/{name}")) == 50, name
    assert [path.name for path in tmp_path.iterdir()] == ["logs"]
