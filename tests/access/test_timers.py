"""A proxy's own timers, its back end and the bytes it sent, from each layout that has them."""

# ruff: noqa: E501  A log's line is easier to read in one piece.

import pytest

from tests.access.test_layouts import APACHE, ASKED, HAPROXY, NGINX
from tests.access.traffic import reading_of, requests, written

BACKEND = "10.0.0.5:8080"
TIMERS = "0/2/1/«up_ms»/«ms» «status» «size» - - ---- 3/3/0/1/0 0/0"
LISTENER = HAPROXY.replace("be/web-1", f"be/{BACKEND}")
ENVOY = f'"«request»" «status» - 0 «size» «ms» «up_ms» "«client»" "curl" "«id»" "shop" "{BACKEND}"'
JSON = '{"time":"«end_iso»",' + ASKED + ",%s}"

# What each line has besides the upstream time, the back end and the size.
LINES = {
    "nginx, labelled": (f'{NGINX} rt=«s» uct="0.001" urt="«up_s»" ua="{BACKEND}"', "connect"),
    "nginx, full names": (f"{NGINX} upstream_addr={BACKEND} request_time=«s» upstream_response_time=«up_s» upstream_connect_time=0.001", "connect"),
    "nginx, short names": (f'{NGINX} req_t=«s» ups_addr={BACKEND} ups_resp_time=«up_s» ups_conn_time=0.001', "connect"),
    "nginx, bare": (f"{NGINX} «s» {BACKEND} «up_s»", ""),
    "nginx, address first": (f'{NGINX} "{BACKEND}" «status» «up_s» «s»', ""),
    "nginx, address before the request": (NGINX.replace('] "', f'] {BACKEND} "') + " «s» «up_s»", ""),
    "nginx, two bare timers": (f"{NGINX} {BACKEND} «s» 0.001 «up_s»", "connect"),
    "nginx, three bare timers": (f"{NGINX} {BACKEND} «s» 0.001 «up_s» «up_s»", "connect"),
    "ingress-nginx": (f"{NGINX} «received» «s» [web-80] [] {BACKEND} «size» «up_s» «status» «id»", ""),
    "nginx, JSON": (JSON % f'"body_bytes_sent":"«size»","request_time":"«s»","upstream_addr":"{BACKEND}","upstream_connect_time":"0.001","upstream_response_time":"«up_s»"', "connect"),
    "nginx, nested JSON": (JSON % f'"bytes":«size»,"request_time":«s»,"upstream":{{"addr":"{BACKEND}","connect_time":0.001,"response_time":«up_s»}}', "connect"),
    "nginx, short JSON": (JSON % f'"size":«size»,"request_time":«s»,"up_addr":"{BACKEND}","up_resp_time":"«up_s»"', ""),
    "LTSV": (f"time:«end_iso»\treq:«request»\tstatus:«status»\tsize:«size»\treqtime:«s»\tapptime:«up_s»\tupstream:{BACKEND}", ""),
    "Apache, labelled": (f"{APACHE} duration=«us» backend={BACKEND} upstream_time_ms=«up_ms»", ""),
    "HAProxy": (f'{LISTENER} {TIMERS} "«request»"', "connect queue"),
    "HAProxy, a field more": (f'{LISTENER} shop.example.com {TIMERS} "«request»"', "connect queue"),
    "HAProxy, more timers": (f'{LISTENER} 0/0/{TIMERS} "«request»"', "connect queue"),
    "HAProxy, CLF": (f'«client» - - [«start_clf»] "«request»" «status» «size» "" "" «port» «start_frac» "fe" "be" "{BACKEND}" 0 2 1 «up_ms» «ms» ---- 3 3 0 1 0 0 0 "" ""', "connect queue"),
    "HAProxy, JSON": (JSON % f'"bytes_read":«size»,"server":"{BACKEND}","TR":0,"Tw":2,"Tc":1,"Tr":«up_ms»,"Ta":«ms»', "connect queue"),
    "Envoy": (f"[«start_iso»] {ENVOY}", ""),
    "Envoy, a field more": (f"[«start_iso»] shop {ENVOY}", ""),
    "Envoy, JSON": (JSON % f'"response_flags":"-","bytes_sent":«size»,"duration":«ms»,"upstream_service_time":"«up_ms»","upstream_host":"{BACKEND}"', ""),
    "Traefik, JSON": (f'{{"StartUTC":"«start_iso»","DownstreamStatus":«status»,"DownstreamContentSize":«size»,"Duration":«ns»,"OriginDuration":«up_ms»000000,"ServiceAddr":"{BACKEND}","RequestMethod":"«method»","RequestPath":"«path»"}}', ""),
    "load balancer": (f'h2 «end_iso» app/shop/01 «client»:1 {BACKEND} 0.000 «up_s» 0.001 «status» «status» 120 «size» "«request»" "curl" - -', ""),
    "Application Gateway": (JSON % f'"sentBytes":«size»,"timeTaken":«s»,"serverResponseLatency":"«up_s»","serverConnectTime":0.001,"serverRouted":"{BACKEND}"', "connect"),
    "Cloud Foundry": (f'shop.example.com - [«start_iso»] "«request»" «status» 0 «size» "-" "curl" "«client»:«port»" "{BACKEND}" vcap_request_id:"«id»" response_time:«s»000 gorouter_time:0.000210 dial_time:0.001000 backend_time:«up_s»000', "connect"),
}  # fmt: skip


@pytest.mark.parametrize("name", LINES)
def test_the_slowest_request_has_all_that_its_line_says(name, executor):
    line, more = LINES[name]
    made = requests(0)
    slow = max(made, key=lambda each: each.ms)
    reading = reading_of(written(line, made))
    found = reading.slowest[0]
    assert ((found.backend or "").removeprefix("be/"), found.sent_bytes) == (BACKEND, slow.size)
    # HAProxy's own format adds the time to connect.
    assert (found.upstream_ns or 0) / 1e6 - slow.values()["up_ms"] in (0, 1)
    assert found.connect_ns == (1_000_000 if "connect" in more else None)
    assert found.queue_ns == (2_000_000 if "queue" in more else None)
