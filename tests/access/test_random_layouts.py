"""Layouts drawn at random: lagscope is right or declines, and no client can change that."""

import os
import random
import re
from collections import Counter
from typing import NamedTuple

import pytest

from tests.access.support import read_with
from tests.access.traffic import detected, requests, written

SEEDS = range(1000, 1000 + 60 * int(os.environ.get("LAGSCOPE_MORE_EXAMPLES", 1)))
HEADERS = ['"-"', '"«agent»"', '"«client», 10.0.0.1"', "shop.example.com", "«id»", "https", "-"]
NUMBERS = ["«sent»", "«received»", "«port»", "443", "812"]
NGINX_EXTRAS = ["«end_s»", '"2.«number:02»"', "10.0.0.5:8080", "«status»", "MISS", "TLSv1.3"]
NGINX_TIMES = ["«s»", '"«s»"', "rt=«s»", 'request_time="«s»"', "[«s»]", "«s»s", "reqtime:«s»"]
UPSTREAM_TIMES = ["«up_s»", '"«up_s»"', 'urt="«up_s»"', "uct=0.001"]
APACHE_TIMES = ["«us»", "«whole_s»/«us»", "«ms»", "«us»us", "«ms» ms", "D=«us»", '"«us»"']
JSON_TIMES = [
    *('"request_time":«s»', '"request_time":"«s»"', '"request_time":«us»', '"duration":«ms»'),
    *('"duration":«s»', '"duration":«ms».0', '"duration":«ns»', '"latency":"«go»"'),
    *('"elapsed":«us»', '"duration_ms":«ms»', '"responseTime":«ms»', '"timeTakenMicros":«us»'),
    *('"event":{"duration":«ns»}', '"took":«s»', '"latency_seconds":«s»', '"rt":"«s»"'),
]
JSON_EXTRAS = [
    *('"bytes":«size»', '"upstream_response_time":"«up_s»"', '"db_duration":«up_ms»', '"pid":812'),
    *('"ua":"«agent»"', '"port":«port»', '"upstream":{"status":200,"duration":«up_ms»}'),
    *('"id":"«id»"', '"ip":"«client»"', '"params":{"duration":7,"status":500}', '"timeout":30'),
]


class Layout(NamedTuple):
    line: str
    is_timed: bool


def text_layout(chance, stamp, times, extras):
    """The common log format, with fields added anywhere after the user."""
    fields = [f"[«{stamp}»]", '"«request»"', "«status» «size»"]
    is_timed = chance.random() < 0.85
    added = chance.sample(HEADERS + NUMBERS + extras, chance.randrange(6))
    if is_timed:
        added += [chance.choice(times)]
        added += chance.sample(UPSTREAM_TIMES, chance.randrange(3)) if times is NGINX_TIMES else []
    chance.shuffle(added)
    for field in added:
        fields.insert(len(fields) if chance.random() < 0.85 else chance.randint(1, 2), field)
    return Layout("«client» - - " + " ".join(fields), is_timed)


def json_layout(chance):
    stamp = chance.choice(['"time":"«end_iso»"', '"ts":«end_s»', '"start_time":"«start_iso»"'])
    asked = chance.choice(['"request":"«request»"', '"method":"«method»","uri":"«path»"'])
    status = chance.choice(['"status":«status»', '"res":{"statusCode":"«status»"}'])
    extras = chance.sample(JSON_EXTRAS, chance.randrange(5))
    fields = [stamp, asked, status, chance.choice(JSON_TIMES), *extras]
    chance.shuffle(fields)
    return Layout("{" + ",".join(fields) + "}", True)


LAYOUTS = {
    "nginx": lambda chance: text_layout(chance, "end_clf", NGINX_TIMES, NGINX_EXTRAS),
    "Apache": lambda chance: text_layout(chance, "start_clf", APACHE_TIMES, []),
    "JSON": json_layout,
}


def drawn(server, seed):
    chance = random.Random(f"{server} {seed}")
    layout = LAYOUTS[server](chance)
    count, gap_ms = chance.choice([(8, 1000), (12, 1000), (40, 250), (100, 100), (20, 30_000)])
    return layout, requests(seed, count, chance.choice([20, 180, 180, 900]), gap_ms)


def verdict(layout, made):
    data = written(layout.line, made)
    parser = detected(data)
    if parser is None:
        return "declined"
    reading = read_with(parser, data)
    if (reading.ops, reading.unread) != (len(made), 0):
        return "wrong"
    if not reading.slowest:
        return "declined" if layout.is_timed else "right"
    ends = {each.ms: (each.start_ms + each.ms) // 1000 for each in made}
    slowest, total_ms = reading.slowest[0], sum(each.ms for each in made)
    sums = [
        kind.etimes.sum_ns for tally in reading.seconds.values() for kind in tally.kinds.values()
    ]
    # Only small, steady whole numbers leave the unit open, and Apache's %D has to stay readable.
    if any("milliseconds would fit" in text for text in reading.source.assumptions):
        return "said to be ambiguous"
    is_right = layout.is_timed and sum(sums) == total_ms * 10**6
    # A start in whole seconds can place the end one second early. With long gaps between lines,
    # their order cannot show what the stamp marks, and then the assumption has to be stated.
    is_placed = is_right and 0 <= ends[max(ends)] - int(slowest.end) <= 1
    is_said = any("the stamp" in text for text in reading.source.assumptions)
    return "right" if is_right and (is_placed or is_said) else "wrong"


@pytest.mark.parametrize("server", LAYOUTS)
def test_a_random_layout_is_read_rightly_or_declined(server):
    verdicts = {seed: verdict(*drawn(server, seed)) for seed in SEEDS}
    assert [(seed, drawn(server, seed)[0]) for seed in SEEDS if verdicts[seed] == "wrong"] == []
    assert Counter(verdicts.values())["right"] >= 0.8 * len(SEEDS)


FORGERIES = [
    *('" 9.999 "', " 9.999", " 99999999", " rt=9.999", '" rt=9.999 x="', " D=99999999", "\\"),
    *(
        '" 500 1 "',
        " 9/9999999",
        " 9999 ms",
        '","duration":9999,"request_time":9999,"x":"',
        ", 9.999",
    ),
    " [01/Jan/2020:00:00:00 +0000] ",
]
ESCAPES = {
    "nginx": lambda text: re.sub(r'["\\]', lambda found: f"\\x{ord(found[0]):02X}", text),
    "Apache": lambda text: re.sub(r'["\\]', r"\\\g<0>", text),
    "JSON": lambda text: re.sub(r'["\\]', r"\\\g<0>", text),
}


@pytest.mark.parametrize(
    "agent", ["9.999", "9999 ms", "9.999 9.999", "9/9999999", "rt=9.999", "x rt=9.999"]
)
@pytest.mark.parametrize("tail", ["", " «s»", ' "«s» «up_s»"', ' "rt=«s»"'])
def test_a_header_that_looks_like_a_duration_is_not_taken_for_one(agent, tail):
    line = '«client» - - [«end_clf»] "«request»" «status» «size» "-" "«agent»"' + tail
    honest = requests(0, 12)
    forged = [each._replace(agent=agent) if each.number % 3 else each for each in honest]
    clean, forged = written(line, honest), written(line, forged)
    assert read_with(detected(forged), forged).numbers == read_with(detected(clean), clean).numbers


@pytest.mark.parametrize("server", LAYOUTS)
def test_what_a_client_sends_changes_no_number_in_a_random_layout(server, executor):
    for seed in SEEDS[:25]:
        layout, honest = drawn(server, seed)
        honest, chance = honest[:12], random.Random(seed)
        lines = written(layout.line, honest).splitlines(keepends=True)
        for at in chance.sample(range(len(honest)), 3):
            text = ESCAPES[server]("".join(chance.choices(FORGERIES, k=chance.randint(1, 3))))
            forged = honest[at]._replace(agent=f"x{text}", path=f"/a{text}")
            values = forged.values() | {"received": honest[at].values()["received"]}
            line = layout.line.replace("«received»", str(values["received"]))
            lines[at] = written(line.replace(" - - ", " - u«agent» ", 1), [forged])
        clean, forged = written(layout.line, honest), b"".join(lines)
        if parser := detected(clean):
            expected = read_with(parser, clean).numbers
            assert read_with(detected(clean), forged).numbers == expected, (seed, forged)
            assert read_with(detected(forged), forged).numbers == expected, (seed, forged)
