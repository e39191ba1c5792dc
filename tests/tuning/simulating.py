"""Runs made of chosen figures."""

from math import sqrt

from lagscope.analysis.figures import Second
from lagscope.analysis.runs import Run
from lagscope.model.etimes import table_of
from lagscope.model.observations import HostSample, KindTally, Origin, Tally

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
    for row in range(count):
        figures = {name: v[row] if isinstance(v, list) else v for name, v in columns.items()}
        host = tally = None
        if "cpu_pct" in figures:
            disks = {"vda": {"util_pct": figures.get("disk_util_pct", 0)}}
            cores = (figures["cpu_pct"],) * 2
            host = HostSample(ORIGIN, START + row, interval_s, figures, disks=disks, cores=cores)
        if etimes:
            table = table_of(etimes[row])
            tally = Tally(ORIGIN, START + row, {"GET": KindTally(table.timed, 0, 0, table)}, (), ())
        series = {name: values[row] for name, values in (csv or {}).items()}
        run.add(Second("", START + row, figures, tally, host, series))
    return run
