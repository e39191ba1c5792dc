"""Did the change help? Each later run against the first, metric by metric."""

from collections.abc import Iterator, Sequence
from math import hypot, isclose, isnan
from typing import Literal, NamedTuple

from lagscope.analysis.intervals import (
    FEWEST_VALUES,
    Change,
    Estimate,
    change_between,
    mean_of,
    peak_of,
    ratio_of,
    student_95,
)
from lagscope.analysis.runs import PEAKS, Run
from lagscope.model.errors import UnusableInput
from lagscope.model.etimes import NS_PER_MS, Distribution, merge_tables
from lagscope.model.metrics import OPTIONAL_FIELDS
from lagscope.model.readings import HOST_READINGS

_PERCENTILES = {"p50_ms": 50, "p99_ms": 99}
_METRICS = (
    "elapsed_s",
    "ops",
    "errors",
    "avg_ms",
    *_PERCENTILES,
    "peak_ms",
    "gc_pct",
    "gc_max_ms",
    "cpu_pct",
    "server_cpu_pct",
    "cpu_ms_per_op",
    "cpu_ms_per_io",
    "iowait_pct",
    "context_switches",
    "disk_util_pct",
    "disk_await_ms",
    "disk_iops",
    "disk_read_bytes",
    "disk_write_bytes",
    "disk_request_bytes",
    "net_rx_bytes",
    "net_tx_bytes",
    *OPTIONAL_FIELDS,
)
_PER_IO = ("disk_await_ms", "disk_request_bytes")
_WHOLE_SECONDS_ERROR_S = 0.6  # a length counted in whole seconds is up to one off at either end
_SAME_OPS, _SAME_COUNTERS = 0.002, 0.1
_BUCKET_WIDTH = 0.01
_ROUNDING = 0.0005  # of a value: keeps two constant series from differing by their last digit
_PROCESS_SETTINGS = ("server.", "jvm.")


class Row(NamedTuple):
    metric: str
    before: float
    after: float
    change: Change

    @property
    def verdict(self) -> Literal["higher", "lower", "unclear"]:
        direction = self.change.direction
        return "higher" if direction > 0 else "lower" if direction < 0 else "unclear"


class Difference(NamedTuple):
    setting: str
    before: str | None
    after: str | None


class Part(NamedTuple):
    """A run, and the rows of it that are compared."""

    run: Run
    rows: range


class Comparison(NamedTuple):
    before: Part
    after: Part
    rows: list[Row]
    differences: list[Difference] | None  # None: one of the two recorded no settings
    warnings: list[str]


def compare(runs: Sequence[Run], warm_up_s: float | None = None) -> list[Comparison]:
    """Raises `UnusableInput` if there is nothing to compare."""
    first, *later = (_steady_part(run, warm_up_s) for run in runs)
    return [_compare_two(first, part) for part in later]


def _steady_part(run: Run, warm_up_s: float | None) -> Part:
    if not len(run):
        raise UnusableInput(f"{run.label}: it has no second with data; check it with doctor")
    if not (rows := run.steady_rows(warm_up_s)):
        seconds = len(run.loaded_rows()) * run.step_s
        raise UnusableInput(f"{run.label}: --warm-up leaves nothing of its {seconds} s; lower it")
    return Part(run, rows)


def _compare_two(before: Part, after: Part) -> Comparison:
    parts = before, after
    # Measure both sides the same way: use the server's own CPU only if both runs have it.
    own_cpu = all(part.run.known("server_cpu_pct", part.rows) for part in parts)
    cpu = "server_cpu_pct" if own_cpu else "host_cpu_pct"
    rows, one_sided = [], []
    for metric, earlier, later in _estimates(before, after, cpu):
        if earlier and later:
            change = change_between(_with_rounding(earlier), _with_rounding(later))
            rows.append(Row(metric, earlier.value, later.value, change))
        elif earlier or later:
            one_sided.append(metric)
    if len(rows) < 2:
        raise UnusableInput(
            f"{before.run.label} and {after.run.label} have no figure in common: "
            "give the same kinds of input for each run"
        )
    differences = _differences(before.run, after.run)
    warnings = [*_short_runs(parts)]
    if one_sided:
        warnings.append(f"Only one of the two runs has {', '.join(one_sided)}.")
    if differences and len(differences) > 1:
        warnings.append(
            f"{len(differences)} settings differ, so a change cannot be put down to any one of "
            "them. Change one at a time."
        )
    return Comparison(before, after, rows, differences, warnings)


def _estimates(
    before: Part, after: Part, cpu: str
) -> Iterator[tuple[str, Estimate | None, Estimate | None]]:
    for metric in _METRICS:
        if metric != "cpu_ms_per_io" or "ops" not in before.run.columns | after.run.columns:
            pair = _estimate(before, metric, cpu), _estimate(after, metric, cpu)
            if metric == "elapsed_s" and not _is_same_job(before.run, after.run):
                pair = Estimate(_elapsed(before).value), Estimate(_elapsed(after).value)
            yield metric, *pair
    # before.csv and after.csv differ in name, but their columns are the same.
    theirs = {name.partition(".")[2]: name for name in after.run.csv_columns}
    for name in before.run.csv_columns:
        twin = name if name in after.run.csv_columns else theirs.get(name.partition(".")[2], name)
        yield name, _mean(before, name), _mean(after, twin)


def _estimate(part: Part, metric: str, cpu: str) -> Estimate | None:
    run, rows = part
    if metric == "elapsed_s":
        return _elapsed(part)
    if metric in _PERCENTILES:
        return _percentile(part, _PERCENTILES[metric])
    if metric in PEAKS:
        return peak_of(values) if (values := run.known(metric, rows)) else None
    if metric == "avg_ms":
        tables = run.etimes[rows.start : rows.stop]
        return ratio_of([t.sum_ns / NS_PER_MS for t in tables], [t.timed for t in tables])
    if metric in _PER_IO:
        pairs = _pairs(part, metric, "disk_iops")
        found = ratio_of([value * ios for value, ios in pairs], [ios for _, ios in pairs])
    elif metric.startswith("cpu_ms_per_"):
        pairs = _pairs(part, cpu, "ops" if metric == "cpu_ms_per_op" else "disk_iops")
        found = ratio_of([10 * percent for percent, _ in pairs], [done for _, done in pairs])
    else:
        found = _mean(part, metric)
    from_host = metric in HOST_READINGS or metric.startswith("cpu_ms_per_")
    return found._replace(error=None) if found and from_host and _is_coarse(part) else found


def _mean(part: Part, name: str) -> Estimate | None:
    return mean_of(values) if (values := part.run.known(name, part.rows)) else None


def _pairs(part: Part, one: str, other: str) -> list[tuple[float, float]]:
    columns = part.run.columns
    if one not in columns or other not in columns:
        return []
    pairs = ((columns[one][row], columns[other][row]) for row in part.rows)
    return [pair for pair in pairs if not isnan(sum(pair))]


def _is_coarse(part: Part) -> bool:
    return len(part.rows) * part.run.step_s < FEWEST_VALUES * part.run.host_interval_s


def _is_same_job(one: Run, other: Run) -> bool:
    """Whether both did the same amount of work. If not, their lengths say nothing."""
    names = ("ops",) if one.work == "ops" else ("disk_iops", "server_cpu_pct")
    totals = (
        [sum(run.known(name, range(len(run)))) * run.step_s for run in (one, other)]
        for name in names
    )
    tolerance = _SAME_OPS if one.work == "ops" else _SAME_COUNTERS
    is_same_work = any(
        min(each) > 0 and isclose(min(each), max(each), rel_tol=tolerance) for each in totals
    )
    return is_same_work and len(one) * one.step_s != len(other) * other.step_s


def _elapsed(part: Part) -> Estimate:
    """The time that a fixed amount of work takes is as uncertain as the rate of that work."""
    run = part.run
    # A job without an access log may have phases with no I/O, which are part of it.
    rows = run.loaded_rows() if run.work == "ops" else range(len(run))
    seconds = run.epochs[rows[-1]] + run.step_s - run.epochs[rows[0]]
    paces = ("ops",) if run.work == "ops" else ("server_cpu_pct", "disk_iops", "cpu_pct")
    rates = [rate for name in paces if (rate := _mean(part, name)) and rate.value]
    errors = [(rate.error / rate.value, rate.freedom) for rate in rates if rate.error is not None]
    if not errors:
        return Estimate(seconds)
    share, freedom = min(errors)
    return Estimate(seconds, hypot(share * seconds, _WHOLE_SECONDS_ERROR_S * run.step_s), freedom)


def _percentile(part: Part, percent: int) -> Estimate | None:
    """Of all the operations. Its error is that of the share above it, turned back into time."""
    tables = part.run.etimes[part.rows.start : part.rows.stop]
    whole = Distribution([merge_tables(tables)])
    if not whole.timed or (value := whole.percentile_ms(percent)) is None:
        return None
    seconds = [Distribution([table]) for table in tables]
    counts = [second.timed for second in seconds]
    # With whole-millisecond etimes many operations tie at the percentile: count with and without.
    bounds = (value, value * (1 + 2 * _BUCKET_WIDTH) + 1 / NS_PER_MS)
    shares = [ratio_of([each.count_from(bound) for each in seconds], counts) for bound in bounds]
    errors = [(share.error, share.freedom) for share in shares if share and share.error is not None]
    if not errors:
        return Estimate(value)
    error, freedom = max(errors)
    reach = student_95(freedom)
    ends = (min(max(percent + side * 100 * reach * error, 0.001), 100) for side in (-1, 1))
    widest = max(abs((whole.percentile_ms(end) or 0) - value) for end in ends)
    return Estimate(value, hypot(widest / reach, value * _BUCKET_WIDTH / 3), freedom)


def _with_rounding(estimate: Estimate) -> Estimate:
    if estimate.error is None:
        return estimate
    return estimate._replace(error=hypot(estimate.error, _ROUNDING * estimate.value))


def _short_runs(parts: Sequence[Part]) -> Iterator[str]:
    for part in parts:
        if len(part.rows) < FEWEST_VALUES:
            yield f"{part.run.label} is too short for intervals: run for a minute or more."
        elif _is_coarse(part):
            yield (
                f"{part.run.label} has too few host samples for intervals: they are "
                f"{part.run.host_interval_s} s apart."
            )


def _differences(before: Run, after: Run) -> list[Difference] | None:
    one, other = before.settings, after.settings
    if not one or not other:
        return None
    both_saw_server = "server.command" in one and "server.command" in other
    return [
        Difference(key, one.get(key), other.get(key))
        for key in sorted({*one, *other})
        if one.get(key) != other.get(key)
        and (both_saw_server or not key.startswith(_PROCESS_SETTINGS))
    ]
