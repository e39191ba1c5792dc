"""One check for each cause, by rules that a person can verify.

A check yields findings, rules its cause out, or says why it could not look. Coincidence is not
cause, so a finding says how much time it explains, and when. No check knows of the others:
`analysis/attribution.py` weighs them.
"""

from lagscope.analysis.checks import cpu, disk, freeze, jvm, memory, network, request

CHECKS = (
    jvm.check,
    memory.check,
    disk.check,
    cpu.check,
    network.check,
    freeze.check,
    request.check,
)
