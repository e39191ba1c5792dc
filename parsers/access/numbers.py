"""Durations and fractions of a second, read exactly. `native/src/numbers.rs` is their twin."""

import re

NS_PER_S = 10**9
LONGEST_ETIME_NS = 2**52  # 52 days: anything longer is no response time

_TERM = re.compile(rb"(\d+)(?:\.(\d*))?(?:[eE]([+-]?\d\d?))?(ns|us|\xc2\xb5s|ms|s|m|h)?")
_SUFFIX_NS = {
    b"ns": 1,
    b"us": 10**3,
    "µs".encode(): 10**3,
    b"ms": 10**6,
    b"s": NS_PER_S,
    b"m": 60 * NS_PER_S,
    b"h": 3600 * NS_PER_S,
}
_LONGEST_TEXT = 64
_MOST_DIGITS = 18


def duration_ns(text: bytes, unit_ns: int, nanosecond_fraction: bool = False) -> int | None:
    """`12`, `0.012`, `1e-3`, `1m2.5s`, or a list of attempts such as `0.012, 0.030`, added up."""
    if len(text) > _LONGEST_TEXT or text.startswith(b"-1"):
        return None
    whole, _, fraction = text.partition(b".")
    if len(fraction) == 9 and whole == b"0" and unit_ns == NS_PER_S and fraction.isdigit():
        return int(fraction)  # nearly every etime of 389-ds, and too varied to be cached
    if whole.isdigit() and len(whole) <= _MOST_DIGITS and (fraction.isdigit() or not fraction):
        if nanosecond_fraction and len(fraction) == 10 and unit_ns == NS_PER_S:
            total = int(whole) * NS_PER_S + _repaired(int(fraction))
        else:
            total = _scaled(whole, fraction, unit_ns)
    elif (terms := _TERM.findall(text)) and max(len(term[0]) for term in terms) <= _MOST_DIGITS:
        total = 0
        for whole, fraction, exponent, suffix in terms:
            power = int(exponent or 0)
            term = _scaled(whole, fraction, _SUFFIX_NS.get(suffix, unit_ns))
            total += term * 10**power if power >= 0 else term // 10**-power
    else:
        return None
    return total if total <= LONGEST_ETIME_NS else None


def _scaled(whole: bytes, fraction: bytes, unit_ns: int) -> int:
    fraction = fraction[:_MOST_DIGITS]
    scale: int = 10 ** len(fraction)
    return int(whole + fraction) * unit_ns // scale


def _repaired(nanoseconds: int) -> int:
    """Some 389-ds releases pad to ten digits, and mirror a time that crossed a second."""
    return abs(2 * NS_PER_S - nanoseconds) if nanoseconds >= NS_PER_S else nanoseconds


def fraction_ns(text: bytes, hexadecimal: bool = False) -> int:
    """The digits after a stamp's seconds. Hexadecimal ones count µs if five, and otherwise ns."""
    if hexadecimal:
        return min(int(text, 16) * (1000 if len(text) == 5 else 1), NS_PER_S - 1)
    if not text.isdigit():
        text = text[: len(text) - len(text.lstrip(b"0123456789"))]
    return int((text + b"000000000")[:9])
