"""The fields that pass through redaction as they are.

Any other field takes its default, unless a safe version of it is made. A type that is not listed
is left out. So nothing new gets through before someone has decided that it may.
"""

from collections.abc import Mapping
from typing import TypeVar

from lagscope.model import observations as model
from lagscope.model import waits

KEPT: Mapping[type, str] = {
    model.Source: """kind buffer_s etime_step_ms stamp_step_s stamps_start stops anchor_is_guess
        declaration slow_only protocol""",
    model.Settings: "time",
    model.Tally: "epoch kinds slots slot_edges",
    model.Cell: "kind result ops errors server_errors etimes upstream_ns connect_ns queue_ns",
    model.Operation: """end etime_ns kind result queue_ns unindexed upstream_ns connect_ns header_ns
        sent_bytes queue_outside server_error""",
    model.Renaming: "",
    model.Stop: "identity end duration_s kind name from_safepoint replaces reaching_s cpu_s placed",
    model.HostSample: "epoch interval_s means peaks cores",
    waits.Backend: "readings pid",
    waits.Wait: "kind start end waiting longest_ms usual_ms answered ongoing",
    waits.ThreadDump: "time pid threads blocked took_s",
    waits.PileUp: "threads state",
    model.ProcessScan: "start end",
    model.ProcessUse: """pid cpu_s read_bytes write_bytes nice processes is_server grown_bytes
        major_faults""",
    model.SeriesSample: "epoch",
    model.Note: "kind time lines",
    model.Coverage: "start end",
    model.Bookmark: "",
}

_Row = TypeVar("_Row")


def rebuilt(row: _Row, **replaced: object) -> _Row:
    """`replaced` has the safe versions of fields that are not kept."""
    kept = {name: getattr(row, name) for name in KEPT[type(row)].split()}
    return type(row)(**kept, **replaced)
