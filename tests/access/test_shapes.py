"""Which requests count as the same kind of request."""

from collections import Counter
from itertools import product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lagscope.model.errors import UsageError
from lagscope.model.observations import Block, Renaming
from lagscope.model.where import Where
from lagscope.parsers.access.names import MOST_NAMES
from lagscope.parsers.access.shapes import MOST_SEGMENTS_KNOWN, filter_shape
from tests.access.support import (
    combined,
    log,
    needs_kernel,
    on_executor,
    opendj,
    parser_for,
    read,
    read_with,
    seeded,
)

WORDS = ["".join(letters) for letters in product("bdfklmnprs", "aeiou", "gtxz", "aeiou")]
SLUGS = [f"how-to-{word}" for word in WORDS]


def requests(paths, status=200):
    return [combined(" 0.010", f"GET {path} HTTP/1.1", status) for path in paths]


def counted(reading):
    shapes = Counter()
    for tally in reading.seconds.values():
        for cell in tally.cells:
            shapes[cell.shape] += cell.ops
    return shapes


def shapes_of(lines, **options):
    return counted(read(log(*lines), **options))


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("(&(objectClass=*)(cn=a*b*)(age>=7))", "(&(objectClass=*)(cn=?*?*)(age>=?))"),
        ("(|(uid=a)(uid=b)(uid=c))", "(|(uid=?)…)"),
    ],
)
def test_a_filters_shape_keeps_attributes_and_wildcards(text, shape, executor):
    assert filter_shape(text) == shape
    line = opendj(f'SEARCH conn=7 op=1 msgID=2 base="o=x" filter="{text}" result=0 etime=1')
    assert shapes_of([line]) == {f"SEARCH {shape}": 1}


@pytest.mark.parametrize(
    ("path", "shape"),
    [
        ("/api/v2/users/42/mail/a@example.com", "/api/v2/users/?/mail/?"),
        ("/orders/0b9e6c1e-8f5a-4d3b-9c7e-2a1f4e5d6c7b?page=2", "/orders/?"),
        ("/blobs/9fceb02d0ae598e95dc970b7/raw;jsessionid=abc", "/blobs/?/raw"),
        ("/export/47.csv", "/export/?"),
        ("/archive/2024-03-05/", "/archive/?/"),
        ("/oauth2/s3/i18n/v1beta1", "/oauth2/s3/i18n/v1beta1"),
        ("/a" * 40, "/a" * 11 + "/*"),
        ("/", "/"),
    ],
)
def test_what_looks_like_a_value_folds_at_once(path, shape, executor):
    assert shapes_of(requests([path])) == {f"GET {shape}": 1}


@pytest.mark.parametrize("values", [WORDS[:200], SLUGS[:30]], ids=["names", "slugs"])
@pytest.mark.parametrize("chunk_lines", [None, [7]])
def test_many_values_fold_back_to_the_first_and_routes_stay(values, chunk_lines, executor):
    paths = ["/posts/new"] * 10 + [f"/posts/{value}/comments" for value in values]
    data = log(*requests([*paths, "/posts/new", "/about"]))
    assert counted(read_with(parser_for(data), data, chunk_lines)) == {
        "GET /posts/new": 11,
        "GET /posts/?/comments": len(values),
        "GET /about": 1,
    }


def test_a_renaming_comes_before_the_block_that_uses_the_new_name(executor):
    early, late = (log(*requests(f"/p/{s}" for s in part)) for part in (SLUGS[:2], SLUGS[2:40]))
    parser = parser_for(early)
    parser.feed(early)
    parser.drain()
    parser.feed(late)
    renaming, block = (each for each in parser.drain() if isinstance(each, Renaming | Block))
    assert renaming.shapes == {f"GET /p/{slug}": "GET /p/?" for slug in SLUGS[:2]}
    assert {cell.shape for cell in block.tally(0).cells} == {"GET /p/?"}


def test_a_scanners_guesses_take_no_real_route_with_them(executor):
    guesses = requests((f"/{word}/admin/setup.php" for word in WORDS), status=404)
    lines = [*requests(["/export"]), *guesses, *requests(["/export", "/login"])]
    assert shapes_of(lines) == {"GET /export": 2, "GET /login": 1, "GET /*": len(WORDS)}


def test_names_that_all_have_a_dash_are_slugs_but_not_those_among_plain_routes(executor):
    dashed = [f"/api/new-{word}" for word in WORDS[:20]]
    assert shapes_of(requests(dashed * 30)) == {"GET /api/?": 600}
    assert len(shapes_of(requests(["/api/login", *dashed] * 30))) == 21


def test_sixty_real_routes_stay_apart(executor):
    paths = [f"/api/{word}" for word in WORDS[:60]]
    assert shapes_of(requests(paths * 2)) == {f"GET {path}": 2 for path in paths}


def test_a_new_route_among_folded_values_comes_out_once_it_is_common(executor):
    paths = [f"/{word}" for word in WORDS[:100]] + ["/checkout"] * 100
    assert shapes_of(requests(paths)) == {"GET /?": 115, "GET /checkout": 85}


def test_a_full_table_of_routes_has_one_other_row(executor):
    paths = [f"/{a}/{b}/{c}" for a, b, c in product(WORDS[:15], repeat=3)]
    shapes = shapes_of(requests(paths))
    assert shapes.total() == len(paths)
    assert shapes["other"] == len(paths) - (len(shapes) - 1)
    assert 1000 < len(shapes) <= MOST_SEGMENTS_KNOWN


def test_a_full_table_of_filters_has_one_other_row(executor):
    most = MOST_NAMES["shape"]
    asked = (f'base="o=x" filter="(a{number}=1)"' for number in range(most + 50))
    shapes = shapes_of(opendj(f"SEARCH conn=7 op=1 msgID=2 {a} result=0 etime=1") for a in asked)
    assert (len(shapes), shapes["other"]) == (most + 1, 50)


def test_the_users_own_patterns_come_first(executor):
    own = ("/shop/{name}/reviews", "/static/**", "/users/1", "/*.php")
    paths = ["/shop/a/reviews", "/shop/b/reviews?x", "/shop/a", "/static/a/b.css", "/x.php"]
    assert shapes_of(requests([*paths, "/users/1", "/users/2"]), shapes=own) == {
        "GET /shop/{name}/reviews": 2,
        "GET /shop/a": 1,
        "GET /static/**": 1,
        "GET /*.php": 1,
        "GET /users/1": 1,
        "GET /users/?": 1,
    }


@pytest.mark.parametrize("pattern", ["shop", "GET /shop", "/shop?page=*"])
def test_a_pattern_that_could_never_match_is_refused(pattern, executor):
    with pytest.raises(UsageError, match="--shape"):
        shapes_of(requests(["/shop"]), shapes=(pattern,))


def test_a_condition_on_a_shape_finds_the_requests_from_before_it_folded(executor):
    lines = requests(["/posts/new"] * 10 + [f"/posts/{slug}" for slug in SLUGS[:50]])
    assert shapes_of(lines, where=Where("shape=/posts/?")) == {"GET /posts/?": 50}


@needs_kernel
@seeded(12)
@given(st.integers(), st.sampled_from([3, 30, 300]), st.integers(1, 200))
def test_both_executors_learn_the_same_routes(seed, variety, chunk):
    random = Random(seed)
    names = [*WORDS[:variety], *SLUGS[: variety // 3], "", "*", "7", "a@b", "é", "7.js", "a%40b"]
    names += [f"x-{word}" for word in WORDS[: variety // 2]] + ["a1" * 3 + "b" * 20, "c" * 65]
    weights = [random.paretovariate(1) for _ in names]
    lines = []
    for ms in random.sample(range(1000), 600):
        path = "/".join(["", *random.choices(names, weights, k=random.randint(1, 3))])
        lines.append(
            combined(f" 0.{ms:03}", f"GET {path} HTTP/1.1", random.choice([200, 200, 404]))
        )
    readings = []
    for name, chunk_lines in (("portable", None), ("native", None), ("native", [chunk])):
        with on_executor(name):
            readings.append(read_with(parser_for(log(*lines)), log(*lines), chunk_lines))
    assert readings[0] == readings[1] == readings[2]
