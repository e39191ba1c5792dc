"""The native scanner against Python's own `re` and `json`, through the portable executor."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lagscope.model.inputs import ReadOptions
from lagscope.parsers.access.declaration import Format, Rule, paths
from lagscope.parsers.access.describe import Describer
from lagscope.parsers.access.fields import reader_for
from lagscope.parsers.access.native import NativeExecutor
from lagscope.parsers.access.plan import plan_for
from lagscope.parsers.access.portable import PortableExecutor
from tests.access.support import log, needs_kernel, sample, seconds_of, seeded

pytestmark = needs_kernel


def native(declared, threads=1):
    plan = plan_for(declared, ReadOptions())
    return NativeExecutor(plan, Describer(plan, reader_for(declared)), threads)


def outcome(executor, data):
    """Every stamp and unmatched line that the executor reported, and what it tallied."""
    asked = []

    def resolve(stamp):
        asked.append(stamp)
        return 1000 + sum(stamp)

    executor.feed(data, resolve, lambda line: asked.append([line]))
    return asked, seconds_of(executor.drain(0, 0)[0])


def assert_alike(declared, data):
    plan, reader = plan_for(declared, ReadOptions()), reader_for(declared)
    portable = PortableExecutor(plan, reader, Describer(plan, reader))
    assert outcome(native(declared), data) == outcome(portable, data)


ATOMS = ["a", "b", "1", " ", "ab", ".", r"\d", r"\S", "[^a]", "[ab]", r"[a1 ]"]
ATOMS += [r"\x61", r"[]a]", r"[\d-]", r"[^\W1]", r"[ -1]", r"(a)", r"\ "]
solid = st.sampled_from(ATOMS)
runs = st.builds(
    "".join,
    st.tuples(solid, st.sampled_from(["*", "+", "?", "{1,2}"]), st.sampled_from(["", "?", "+"])),
)
expressions = st.recursive(
    solid
    | runs
    | st.sampled_from(["$", "(?<=a)", "(?<!ab)", "(?>.*a)", "(?>.*?1 )", "a{,2}", "a{2}", "b{"]),
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("(?:{}|{})".format, inner, inner),
        st.builds("({}{})".format, st.sampled_from(["?>", "?=", "?!"]), inner),
        st.builds("(?:{}{}){}".format, solid, inner, st.sampled_from(["*", "*?", "?", "??", "+"])),
    ),
    max_leaves=5,
)
EVERY_SHORT_LINE = log(
    *(
        "@" + "".join("ab1 "[n >> 2 * at & 3] for at in range(size))
        for size in range(5)
        for n in range(4**size)
    )
)


@seeded(120)
@given(expressions, expressions, expressions)
def test_the_matcher_captures_what_re_does(one, other, third):
    rules = (
        Rule("result", f"(?P<stamp>@{one})(?P<etime>{other}){third}"),
        Rule("result", f"(?P<stamp>@{third}){other}$"),
    )
    assert_alike(Format("", "", "http", rules), EVERY_SHORT_LINE)


@pytest.mark.parametrize("beyond", [r"(a)\1", r"(?i:a)", r"\ba", r"(?:a?)*", r"(?:ab)++", r"a^"])
def test_an_expression_beyond_the_matcher_is_refused_rather_than_misread(beyond):
    with pytest.raises(ValueError, match="pattern"):
        native(Format("", "", "http", (Rule("result", f"(?P<stamp>@){beyond}"),)))


@seeded(150)
@given(
    st.lists(st.text("0123456789" * 3 + "..,-+e :msnuµh", max_size=24), max_size=10), st.booleans()
)
def test_durations_are_read_alike(texts, repair):
    rules = (Rule("result", "(?P<stamp>@)(?P<etime>.*)"),)
    declared = Format(
        "", "", "http", rules, unit="s", nanosecond_fraction=repair, stamps_start=True
    )
    assert_alike(declared, log(*(f"@{text}" for text in [*texts, "0.1998782464", "1.9999999999"])))


JSON = Format(
    "",
    "",
    "http",
    (Rule("other", when={"flag": ("true", "x")}), Rule("result")),
    "(?P<stamp>@)",
    {"stamp": paths("t"), "etime": paths("a.b", "b"), "flag": paths("a.a")},
)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-5, 500)
    | st.floats(0, 9)
    | st.text('X1"\\{', max_size=40),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)


@seeded(150)
@given(values, values, st.integers(0, 500), st.sampled_from([*'"\\,:{}[]0-.e \t', "NaN", ""]))
def test_json_is_read_and_refused_alike(one, other, place, splinter):
    line = f'{{"a":{json.dumps(one)}, "t" : "@","b":{json.dumps(other)}}}'
    repeated_key = f'{line[:-1]},"a":{json.dumps(other)}}}'
    place %= len(line)
    broken = [line[:place] + splinter + line[place + cut :] for cut in (0, 1)]
    assert_alike(JSON, log(line, repeated_key, *broken))


@pytest.mark.parametrize("depth", [31, 32, 5000])
def test_the_limit_on_nesting_is_the_same(depth):
    assert_alike(JSON, log('{"t":"@","c":' + "[" * depth + "]" * depth + "}"))


def test_threads_change_nothing():
    from lagscope.parsers.access.ldap_formats import DS389

    data = sample("389ds")[0] * 4
    assert outcome(native(DS389, threads=4), data) == outcome(native(DS389), data)


def test_an_error_in_a_callback_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        native(JSON, threads=2).feed(b"no json\n" * 200_000, len, lambda _: 1 / 0)
