import shutil

import pytest

from lagscope.model.observations import Settings
from lagscope.sources.host.devices import usb_serial_ports
from tests.host.made_up import Watch

SSD = {
    "device/model": "X25-E   \n",
    "device/queue_depth": 32,
    "queue/rotational": 0,
    "queue/scheduler": "mq-deadline [none] bfq\n",
    "queue/read_ahead_kb": 128,
    "queue/physical_block_size": 4096,
}
RAID5 = {"md/level": "raid5", "md/chunk_size": 512 << 10, "md/raid_disks": 3}


def java(collector, gc_log, *more):
    flags = ["-server", "-Xmx2g", collector, f"-Xlog:gc*,safepoint:file={gc_log}:time", *more]
    return ["/jdk/bin/java", *flags, "-cp", "lib/*", "Main", "--bindPassword", "hunter2", "-Dx"]


def test_the_machine_is_described_without_anything_that_drifts(machine):
    machine.write("proc/cpuinfo", "cpu family\t: 6\nmodel name\t: Xeon  E5\ncpu MHz\t: 1203.7\n")
    machine.write("proc/sys/kernel/osrelease", "6.1.0\n")
    policy = {"scaling_governor": "powersave", "scaling_max_freq": 3_200_000}
    machine.write_all("sys/devices/system/cpu/cpufreq/policy0", policy)
    machine.write("sys/devices/system/cpu/online", "0-3,6\n")
    machine.write("sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never\n")
    machine.write_all("sys/kernel/mm/ksm", {"run": 1, "pages_to_scan": 100, "sleep_millisecs": 20})
    machine.link("eth0", device="", speed=10_000)
    values = dict(Watch(machine).settings.values)
    assert values.pop("host.name")
    assert values == {
        "kernel": "Linux 6.1.0",
        "cpu.model": "Xeon E5",
        "cpu.count": "5",
        "cpu.clock": "3200 MHz",
        "cpu.governor": "powersave",
        "memory.total": "8 GiB",
        "memory.swap": "none",
        "memory.transparent_huge_pages": "madvise",
        "ksm": "on, 100 pages every 20 ms",
        "link.eth0.speed": "10000 Mb/s",
        "link.eth0.mtu": "1500",
    }


def test_the_stack_under_the_servers_files_is_followed_down_to_the_disks(machine):
    for name in ("sda", "sdb", "sdc", "sdz"):
        machine.disk(name, files=SSD)
    machine.partition("sda", "sda1", 2048)
    machine.disk("md0", members=["sda1", "sdb", "sdc"], files=RAID5)
    lvm = {"dm/name": "vg-db", "dm/uuid": "LVM-x1y2"}
    machine.disk("dm-0", members=["md0"], number="253:0", files=lvm)
    machine.mount("/", "ext4", "/dev/sdz")
    machine.mount(r"/my\040db", "xfs", "/dev/mapper/vg-db", "rw,noatime", number="253:0")
    machine.process(10, "slapd")
    machine.opens(10, 9, "/my db/data.mdb")
    settings = Watch(machine, pid=10).settings
    expected = {
        "fs./my db.type": "xfs",
        "fs./my db.options": "rw,noatime",
        "fs./my db.device": "dm-0",
        "disk.dm-0.mapper": "LVM",
        "disk.dm-0.name": "vg-db",
        "disk.dm-0.members": "md0",
        "disk.md0.raid_level": "raid5",
        "disk.md0.chunk": "512 KiB",
        "disk.md0.stripe": "1 MiB",
        "disk.sda1.aligned": "yes",
        "disk.sda.model": "X25-E",
        "disk.sda.scheduler": "none",
        "disk.sda.rotational": "no",
        "disk.sdc.queue_depth": "32",
    }
    assert {key: settings.values.get(key) for key in expected} == expected
    assert not [key for key in settings.values if "sdz" in key]
    assert settings.warnings == ()


@pytest.mark.parametrize(
    ("files", "start", "fault"),
    [
        (SSD, 63, "4 KiB block"),
        (RAID5, 256, "512 KiB RAID chunk"),
        (RAID5, 1024, "1 MiB RAID stripe"),
        ({"queue/minimum_io_size": 65536, "queue/optimal_io_size": 131072}, 64, "RAID chunk"),
        ({"queue/minimum_io_size": 4096, "queue/optimal_io_size": 33553920}, 2048, None),
        ({**SSD, "alignment_offset": 3584}, 63, None),
    ],
)
def test_a_misaligned_partition_is_pointed_out(machine, files, start, fault):
    machine.disk("sda", files=files)
    machine.partition("sda", "sda1", start, number="8:1")
    machine.mount("/", "ext3", "/dev/root", number="8:1")
    settings = Watch(machine).settings
    assert settings.values["disk.sda1.aligned"] == ("no" if fault else "yes")
    assert [fault in warning for warning in settings.warnings] == [True] * bool(fault)


def test_on_zfs_every_disk_is_described(machine, log):
    machine.disk("sda", files=SSD)
    machine.mount("/", "zfs", "tank/ldap", "rw,xattr")
    machine.write("sys/module/zfs/parameters/zfs_arc_max", 1024)
    values = Watch(machine, log).settings.values
    keys = ("fs./.device", "zfs.arc_max", "disk.sda.model")
    assert [values[key] for key in keys] == ["tank/ldap", "1024", "X25-E"]


def test_two_runs_of_a_jvm_differ_in_exactly_the_flag_that_was_changed(machine):
    more = ["-XX:-UsePerfData", "-XX:MaxGCPauseMillis=50", "-Dldap.password=hunter2"]
    machine.process(10, "java", arguments=java("-XX:+UseG1GC", "/run1/gc.log", *more))
    machine.process(20, "java", arguments=java("-XX:+UseSerialGC", "/run2/gc.log", *more))
    before, after = (Watch(machine, pid=pid).settings.values for pid in (10, 20))
    assert before.items() ^ after.items() == {
        ("jvm.collector", "-XX:+UseG1GC"),
        ("jvm.collector", "-XX:+UseSerialGC"),
    }
    keys = ("jvm.-Xmx", "jvm.-XX:UsePerfData", "jvm.-XX:MaxGCPauseMillis", "jvm.-Dldap.password")
    assert [before[key] for key in keys] == ["2g", "off", "50", "***"]
    assert before["server.command"] == "/jdk/bin/java Main --bindPassword *** -Dx"


def test_flags_from_the_environment_count_and_the_rest_of_it_stays_out(machine):
    machine.process(10, "java", arguments=["java", "-Xmx2g", "Main"])
    machine.write("proc/10/environ", "KEY=hunter2\0JAVA_TOOL_OPTIONS=-Xms1g -Xmx1g\0")
    machine.symlink("proc/10/exe", "/jdk/bin/java")
    machine.write("proc/10/root/jdk/release", 'JAVA_VERSION="17.0.9"\n')
    values = Watch(machine, pid=10).settings.values
    assert [values[f"jvm.{key}"] for key in ("-Xms", "-Xmx", "version")] == ["1g", "2g", "17.0.9"]
    assert "hunter2" not in str(values)


def test_settings_come_again_only_when_they_change(machine):
    machine.disk("sda", files=SSD)
    watch = Watch(machine)
    watch.seconds(11)
    assert len(watch.all(Settings)) == 1
    machine.write("sys/block/sda/queue/scheduler", "[mq-deadline] none\n")
    watch.seconds(11)
    assert watch.notes("setting") == ["disk.sda.scheduler changed from none to mq-deadline"]
    assert watch.settings.values["disk.sda.scheduler"] == "mq-deadline"


def test_a_restart_marks_only_the_flags_that_it_changed(machine, log):
    machine.process(10, "java", arguments=java("-XX:+UseG1GC", "a.log"))
    machine.opens(10, 5, log)
    watch = Watch(machine, log)
    machine.exit(10)
    watch.seconds(2)
    machine.process(20, "java", arguments=java("-XX:+UseG1GC", "b.log", "-Xms2g"))
    machine.opens(20, 5, log)
    watch.seconds()
    assert watch.notes("setting") == ["jvm.-Xms changed from unset to 2g"]


def test_a_disk_that_comes_and_goes_is_marked_and_sampled(machine):
    watch = Watch(machine)
    machine.disk("sdb")
    for _ in range(13):
        machine.disk_writes("sdb", 5, 40, 5, 5)
        watch.seconds()
    assert watch.sample.disks["sdb"]["iops"] == 5
    shutil.rmtree(machine.root / "sys/block/sdb")
    del machine.disks["sdb"]
    watch.seconds(10)
    assert watch.notes("device") == ["disk sdb was attached (1 GiB)", "disk sdb was removed"]
    assert watch.notes("setting") == []


def test_usb_serial_ports_are_listed_and_the_stations_id_is_known(machine):
    for port, name, vendor, product in (
        (1, "ttyACM0", "04d8", "000a"),
        (2, "ttyUSB0", "0403", "1"),
    ):
        machine.write_all(f"sys/devices/usb1/1-{port}", {"idVendor": vendor, "idProduct": product})
        device = machine.write(f"sys/devices/usb1/1-{port}/1.0/tty/{name}/dev", "").parent
        machine.symlink(f"sys/class/tty/{name}", device)
    machine.symlink("sys/class/tty/ttyS0", machine.write("sys/devices/pnp/ttyS0/dev", "").parent)
    ports = [(port.path, port.may_be_station) for port in usb_serial_ports(machine.root)]
    assert ports == [("/dev/ttyACM0", True), ("/dev/ttyUSB0", False)]
