"""Runs made of chosen figures."""

from math import sqrt

from lagscope.analysis.figures import Seconds, Stretch
from lagscope.analysis.runs import Run
from lagscope.model.etimes import table_of
from lagscope.model.observations import HostSample, KindTally, Origin, Tally
from lagscope.model.timeline import Timeline

START = 1_774_440_000
ORIGIN = Origin("", "made up")


def noise(random, count, spread=0.05, correlation=0.8):
    """Factors around 1, each resembling the one before."""
    value, factors = random.gauss(0, spread), []
    for _ in range(count):
        factors.append(1 + value)
        value = correlation * value + random.gauss(0, spread * sqrt(1 - correlation**2))
    return factors


def run_of(label="run", etimes=None, csv=None, interval_s=1, **columns):
    """A column is a list, or one value for every second. `etimes` has a table for each second."""
    run = Run(label, keeps_etimes=True)
    count = max(len(values) for values in columns.values() if isinstance(values, list))
    timeline, span = Timeline(""), range(START, START + count)
    columns = {name: v if isinstance(v, list) else [v] * count for name, v in columns.items()}
    for row, epoch in enumerate(span):
        figures = {name: values[row] for name, values in columns.items()}
        if "cpu_pct" in figures:
            disks = {"vda": {"util_pct": figures.get("disk_util_pct", 0)}}
            cores = (figures["cpu_pct"],) * 2
            sample = HostSample(ORIGIN, epoch, interval_s, figures, disks=disks, cores=cores)
            timeline.host[epoch] = sample
        if etimes:
            table = table_of(etimes[row])
            timeline.add(Tally(ORIGIN, epoch, {"GET": KindTally(table.timed, 0, 0, table)}, (), ()))
    run.add(Seconds(timeline, span, span, columns, csv or {}, [Stretch(span, ())]))
    return run
