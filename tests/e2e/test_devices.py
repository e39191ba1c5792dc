"""A loop device of the test's own, attached while the real host is sampled. Needs root."""

import mmap
import os
import time
from contextlib import closing, contextmanager

from lab.processes import program, run, wait_for
from lagscope.model.observations import HostSample, Note, Settings
from lagscope.sources.host.sampler import HostSampler, Watched

MIB = 1 << 20


@contextmanager
def loop_device(image):
    with image.open("wb") as file:
        file.truncate(37 * MIB)
    losetup = program("losetup", "mount")
    device = run([losetup, "--find", "--show", image]).strip()
    try:
        yield device
    finally:
        run([losetup, "--detach", device])


def write_directly(device):
    descriptor = os.open(device, os.O_WRONLY | os.O_DIRECT)
    try:
        os.write(descriptor, mmap.mmap(-1, MIB))  # aligned, as direct I/O demands
    finally:
        os.close(descriptor)


def first(sampler, kind, wanted, meanwhile=lambda: None):
    def look():
        meanwhile()
        return [s for s in sampler.sample(time.time()) if isinstance(s, kind) and wanted(s)]

    return wait_for(look, f"a matching {kind.__name__}")[0]


def test_a_disk_is_marked_when_attached_sampled_when_used_and_marked_when_gone(tmp_path):
    with closing(HostSampler({})) as sampler:
        sampler.sample(time.time())
        with loop_device(tmp_path / "image") as device:
            name = device.removeprefix("/dev/")
            note = first(sampler, Note, lambda note: f"disk {name} " in note.text)
            assert (note.kind, note.text) == ("device", f"disk {name} was attached (37 MiB)")
            sample = first(
                sampler,
                HostSample,
                lambda sample: sample.disks.get(name, {}).get("write_bytes"),
                lambda: write_directly(device),
            )
            assert sample.disks[name]["iops"] > 0
        first(sampler, Note, lambda note: note.text == f"disk {name} was removed")


def test_the_device_under_a_log_is_described_and_a_change_to_it_is_marked(tmp_path):
    point = tmp_path / "mounted"
    point.mkdir()
    with loop_device(tmp_path / "image") as device:
        name = device.removeprefix("/dev/")
        run([program("mkfs.ext4", "e2fsprogs"), "-q", device])
        run(["mount", "-o", "noatime", device, point])
        try:
            (point / "access").touch()
            with closing(HostSampler({"": Watched((str(point / "access"),))})) as sampler:
                values = first(sampler, Settings, bool).values
                assert (values[f"fs.{point}.type"], values[f"fs.{point}.device"]) == ("ext4", name)
                assert values[f"disk.{name}.size"] == "37 MiB"
                run(["mount", "-o", "remount,ro", point])
                note = first(sampler, Note, lambda note: note.kind == "setting")
                assert note.text.startswith(f"fs.{point}.options changed from rw,noatime")
        finally:
            run(["umount", point])
