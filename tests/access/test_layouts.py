"""Logs as people configure them, read with no option."""

# ruff: noqa: E501  A log's line is easier to read in one piece.

import re
from itertools import cycle

import pytest

from lagscope.parsers.access.redact import redact_line
from tests.access.support import HAS_KERNEL, on_executor, parser_for
from tests.access.traffic import detected, reading_of, requests, slowest_in, slowest_of, written

COMMON = '«client» - - [«end_clf»] "«request»" «status» «size»'
NGINX = COMMON + ' "-" "«agent»"'
APACHE = NGINX.replace("end_clf", "start_clf")
HAPROXY = "«client»:«port» [«start:%d/%b/%Y:%H:%M:%S».«start_frac»] fe~ be/web-1"
TIMERS = "0/0/1/«up_ms»/«ms» «status» «size» - - ---- 3/3/0/1/0 0/0"
ELB = (
    '«client»:«port» 10.0.0.5:80 0.000 «s» 0.000 «status» «status» 120 «size» "«request»" "«agent»"'
)
W3C = "«end:%Y-%m-%d %H:%M:%S» 10.0.0.5 «method» «path» - 443 - «client» curl - «status» 0 0"
W3C_FIELDS = "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip "
W3C_FIELDS += "cs(User-Agent) cs(Referer) sc-status sc-substatus sc-win32-status"
ASKED = '"method":"«method»","path":"«path»","status":«status»'
RAILS = "I, [«{}:%Y-%m-%dT%H:%M:%S.%f» #77]  INFO -- : [«id»] "

TEXT = {
    "nginx, forwarded for": NGINX + ' "«client», 10.0.0.1" «s» «up_s» .',
    "nginx, upstream first": NGINX + " «up_s» «s»",
    "nginx, time before the headers": COMMON + ' «s» "-" "«agent»"',
    "nginx, time before the status": '«client» - - [«end_clf»] «s» "«request»" «status» «size»',
    "nginx, time first": "«s» " + NGINX,
    "nginx, gzip ratio": NGINX + ' "3.«number:02»" «s»',
    "nginx, TLS": NGINX + " TLSv1.3/TLS_AES_128_GCM_SHA256 «received» «s»",
    "nginx, a latitude": NGINX + " 52.5«frac» «s»",
    "nginx, no space around the stamp": NGINX.replace(" [", "[").replace("] ", "]") + " «s»",
    "Apache, before the stamp": APACHE.replace("- [", "- «us» ["),
    "Varnish, first byte and whole": APACHE + " «up_s»000 «us» miss",
    "nginx, a remark": NGINX + " (took «s» seconds)",
    "nginx, glued": NGINX + "«s»",
    "nginx, glued and quoted": NGINX + '"«s»"',
    "nginx, in brackets": NGINX + " [«s»]",
    "nginx, in parentheses": NGINX + " («s»)",
    "nginx, both with a slash": NGINX + " «s»/«up_s»",
    "nginx, unit": NGINX + " «s»s",
    "nginx, unit apart": NGINX + " «s» sec",
    "nginx, colon": NGINX + " upstream_response_time: «up_s» request_time: «s»",
    "nginx, words": NGINX + " upstream_response_time «up_s» msec «end_s» request_time «s»",
    "nginx, quoted label": NGINX + ' urt="«up_s»" request_time="«s»"',
    "nginx, bracketed label": NGINX + " [rt=«s»] [urt=«up_s»]",
    "nginx, commas": NGINX + " rt=«s», urt=«up_s», cache=MISS",
    "nginx, ISO stamp": '«client» «end:%Y-%m-%dT%H:%M:%S»+00:00 "«request»" «status» «size» «s»',
    "nginx, msec first": '«end_s» «client» "«request»" «status» «size» «s»',
    "nginx, host and port first": "shop.example.com:443 " + NGINX + " «s»",
    "nginx, host in quotes": NGINX.replace('] "', '] "shop.example.com" "') + " «s»",
    "nginx, status first": '«client» - - [«end_clf»] «status» "«request»" «size» "-" "«agent»" «s»',
    "nginx, all quoted": '"«client»" "[«end_clf»]" "«request»" "«status»" "«size»" "«s»"',
    "nginx, no quotes": "«client» [«end_clf»] «request» «status» «size» «agent» «s»",
    "nginx, pipes": "«client»|«end_clf»|«request»|«status»|«size»|-|«agent»|«s»|«up_s»",
    "nginx, spaced pipes": "«client» | [«end_clf»] | «method» | «path» | «status» | «size» | «s»",
    "nginx, tabs": '«client»\t«end_iso»\t"«request»"\t«status»\t«size»\t«agent»\t«s»',
    "nginx, tab before the time": NGINX + "\t«s»",
    "nginx, trailing space": NGINX + " «s» ",
    "nginx, forwarded list first": "«client», 203.0.113.9" + NGINX[8:] + " «s»",
    "nginx, both addresses": "«client» - 203.0.113.9, 10.0.0.1 -" + NGINX[12:] + " «s»",
    "nginx, Splunk": 'site="shop" dest_port="443" src="«client»" time_local="«end_clf»" '
    'status="«status»" bytes_out="«sent»" http_user_agent="«agent»" http_method="«method»" '
    'uri_path="«path»" response_time="«up_s»" request_time="«s»"',
    "ingress-nginx": NGINX
    + " «received» «s» [shop-web-80] [] 10.0.0.5:8080 «size» «up_s» 200 «id»",
    "ingress-nginx, old": "«client» - [«client»] - - " + NGINX[13:] + " «received» «s» [web] "
    "10.0.0.5:8080 «size» «up_s» «status» «id»",
    "Apache, common": APACHE.partition(' "-"')[0] + " «us»",
    "Apache, before the headers": APACHE.replace("«size»", "«size» «us»"),
    "Apache, before the size": APACHE.replace("«size»", "«us» «size»"),
    "Apache, first": "«us» " + APACHE,
    "Apache, then the bytes": APACHE + " «us» «received» «sent»",
    "Apache, then whole seconds": APACHE + " «us» «whole_s»",
    "Apache, after the host": APACHE + " shop.example.com «us»",
    "Apache, stars": APACHE + " **«whole_s»/«us»**",
    "Apache, labelled": APACHE + " D=«us»",
    "Apache, named": APACHE + " duration=«us»",
    "Apache, unit": APACHE + " «us»us",
    "Apache, unit in words": APACHE + " «us» microseconds",
    "Apache, quoted": APACHE + ' "«us»"',
    "Apache, milliseconds": APACHE + " «ms»",
    "Apache, milliseconds with a unit": APACHE + " «ms»ms",
    "Apache, a fraction in the stamp": APACHE.replace(
        "«start_clf»", "«start:%d/%b/%Y:%H:%M:%S».«start_frac» +0000"
    )
    + " «us»",
    "Tomcat 9": COMMON + " «ms»",
    "Tomcat 10": COMMON + " «us»",
    "Tomcat, thread": COMMON + " «ms» ms http-nio-8080-exec-«number»",
    "gunicorn, microseconds": NGINX + " «us»",
    "morgan": NGINX + " - «ms».000 ms",
    "morgan, no unit": NGINX + " «ms».000",
    "Varnish": APACHE + " «s»000 miss",
    "Puma": '«client» - - [«end_clf»] "«request»" «status» «size» «s»0',
    "HAProxy, host after the timers": f'{HAPROXY} {TIMERS} shop.example.com "«request»"',
    "HAProxy, host before them": f'{HAPROXY} shop.example.com {TIMERS} "«request»"',
    "HAProxy, TLS": f'{HAPROXY} TLSv1.3 {TIMERS} {{«agent»|}} "«request»" «id»',
    "HAProxy, its own address": HAPROXY.replace(" [", " 10.0.0.1:443 [") + f' {TIMERS} "«request»"',
    "HAProxy, no front end": HAPROXY.replace(" fe~", "") + f' {TIMERS} "«request»"',
    "HAProxy, in syslog": f'«end:%b %e %T» lb1 haproxy[8]: {HAPROXY} «id» {TIMERS} "«request»"',
    "Envoy, a field more": '[«start_iso»] "«request»" «status» - 0 «size» «ms» «up_ms» "«client»" '
    '"«agent»" "«id»" "shop" "10.0.0.4:8080" "TLSv1.3"',
    "application load balancer": "h2 «end_iso» app/shop/0123 " + ELB + " - - arn:aws",
    "classic load balancer": "«start_iso» shop-lb " + ELB + " - -",
    "Gin": '[GIN] «end:%Y/%m/%d - %H:%M:%S» | «status» | «go:>13» | «client:>15» | «method:<7» "«path»"',
    "Gin, coloured": "[GIN] «end:%Y/%m/%d - %H:%M:%S» |\x1b[97;42m «status» \x1b[0m| «go:>13» | "
    "«client:>15» |\x1b[97;44m «method:<7»\x1b[0m «path»",
    "chi": '«end:%Y/%m/%d %H:%M:%S» [web/«id»] "«method» http://shop«path» HTTP/1.1" from '
    "«client»:«port» - «status» «size»B in «go»",
    "Python logging": "«end:%Y-%m-%d %H:%M:%S»,«end_frac» INFO «method» «path» «status» «ms».00ms",
    "ASP.NET Core": "«end:%Y-%m-%d %H:%M:%S».«end_frac» +00:00 [INF] HTTP «method» «path» "
    "responded «status» in «ms».0000 ms",
    "Heroku": '«end_iso» heroku[router]: at=info method=«method» path="«path»" host=shop.example.com '
    'fwd="«client»" dyno=web.1 connect=0ms service=«ms»ms status=«status» bytes=«size»',
    "lograge": RAILS.format("end") + "method=«method» path=«path» format=html controller=Shop "
    "action=show status=«status» duration=«ms».00 view=1.12 db=«up_ms».00",
    "logfmt, unit in the name": 'ts=«end_iso» caller=log.go:9 uri="«path»" code=«status» took_ms=«ms»',
    "logrus": 'time="«end_iso»" level=info latency=«go» method=«method» msg="done" path="«path»" '
    "status=«status»",
    "LTSV": "time:[«end_clf»]\thost:«client»\treq:«request»\tstatus:«status»\tsize:«size»\t"
    "ua:«agent»\treqtime:«s»\tapptime:«up_s»",
    "LTSV from Apache": "host:«client»\ttime:[«start_clf»]\treq:«request»\tstatus:«status»\t"
    "size:«size»\treqtime_microsec:«us»",
    "uWSGI": "[pid: 3|app: 0|req: 1/«number»] «client» () {40 vars in 700 bytes} [«start:%c»] «method» "
    "«path» => generated «size» bytes in «ms» msecs (HTTP/1.1 «status») 4 headers in 150 bytes",
    "uWSGI, microseconds": "{address space usage: 1 bytes/0MB} {rss usage: 1 bytes/0MB} [pid: 3|"
    "app: 0|req: 1/«number»] «client» () {40 vars in 700 bytes} [«start:%a %b %e %T %Y»] «method» "
    "«path» => generated «size» bytes in «us» micros via sendfile() (HTTP/1.1 «status») 4 headers",
    "uWSGI, its own format": '«client» - - [«start_clf»] "«request»" «status» «size» «ms» msecs',
    "Squid, a date": "«end_clf» «ms:>6» «client» TCP_MISS/«status» «size» «method» "
    "http://shop«path» - HIER_DIRECT/203.0.113.5 text/html",
    "nginx, a label glued to a number": COMMON + "rt=«s»urt=«up_s»",
    "nginx, both in one pair of quotes": NGINX + ' "«s» «up_s»"',
    "nginx, an address and a colon": "[«end_clf»] «client» - - to: 10.0.0.5:80: «request» "
    "«status» upstream_response_time «up_s» request_time «s»",
    "Apache, first byte before it": APACHE + " «up_ms»000 «us»",
    "S3": 'owner bucket [«start_clf»] «client» - «id» REST.GET.OBJECT key "«request»" «status» - '
    '«size» «size» «ms» «up_ms» "-" "«agent»" -',
    "HAProxy, the session's time last": f'{HAPROXY} {TIMERS.replace("«ms»", "«ms»/«ms»")} "«request»"',
    "Tornado": "[I «end:%y%m%d %T» web:2271] «status» «method» «path» («client») «ms».00ms",
    "OpenStack": '«end:%F %T».«end_frac» 25 INFO nova.wsgi [req-«id» - -] «client» "«request»" '
    "status: «status» len: «size» time: «s»0000",
    "a sentence in logfmt": 'level=debug ts=«end_iso» msg="«method» «path» («status») «go»"',
    "logrus on a terminal": "INFO[«end_iso»] done   method=«method» path=«path» status=«status» took=«go»",
    "LTSV, request and method": "time:«end_iso»\treq:«request»\tmethod:«method»\tstatus:«status»\treqtime:«s»",
    "IIS's own format": "«client», -, «end:%m/%d/%y», «end:%T», W3SVC1, WEB1, 10.0.0.5, «ms», "
    "«received», «size», «status», 0, «method», «path», -,",
    "JMeter with no header": "«start_ms»,«ms»,Open page,«status»,OK,Group 1-1,text,true,«size»,1,1",
    "nginx, a label inside quotes": NGINX + ' 0.002 "request_time=«s»"',
    "nginx, several labels inside quotes": NGINX + ' "urt=«up_s» rt=«s»"',
    "nginx, labels of several words": COMMON + " upstream response time=«up_s» request time=«s»",
    "nginx, a latitude of six decimals": NGINX + " 52.5«frac»00 «s»",
    "LTSV, the stamp's label unknown": "at_ngx:«end_clf»\treq:«request»\tstatus:«status»\trt:«s»",
    "nginx, spaces around equals signs": NGINX + " request_time = «s» age = 9«s»",
    "Tomcat 10, then the time to commit": COMMON + " «us» «up_ms»",
    "Apache, then a process id": APACHE + " «us» «status»«whole_s»",
    "Artifactory 6": "«end:%Y%m%d%H%M%S»|«ms»|REQUEST|«client»|«method»|«path»|«status»|«size»",
    "Synapse": '«end_iso» «client» Processed request: «s»sec/0.001sec (0.002sec, 0.000sec) «status» "«request»"',
    "a common-log date in digits": NGINX.replace("«end_clf»", "«end:%d/%m/%Y:%T %z»") + " «s»",
    "stern": "shop web-7d9f-abcde nginx " + NGINX + " «s»",
    "stern and Envoy": 'web-7d9f-abcde istio-proxy [«start_iso»] "«request»" «status» - 0 «size» '
    '«ms» «up_ms» "«client»" "«agent»" "«id»" "shop" "10.0.0.4:8080"',
    "cf logs": "   «end:%Y-%m-%dT%H:%M:%S».12+0000 [RTR/0] OUT shop.example.com - [«start_iso»] "
    '"«request»" «status» 0 «size» "-" "«agent»" "«client»:«port»" "10.0.0.5:61001" '
    'vcap_request_id:"«id»" response_time:«s»000 gorouter_time:0.000210',
}
JSON = {
    "nginx, strings": '{"time_local":"«end_clf»","request":"«request»","status":"«status»",'
    '"upstream_response_time":"«up_s»","request_time":"«s»"}',
    "nginx, msec": '{"msec":"«end_s»","request_uri":"«path»","status":"«status»","rt":"«s»"}',
    "Apache": '{"time":"[«start_clf»]","request":"«request»","status":"«status»","request_time":«us»}',
    "Logstash names": '{"@timestamp":"«end_iso»","verb":"«method»","request":"«path»",'
    '"response":"«status»","time_taken":«us»}',
    "ECS, dotted": '{"@timestamp":"«end_iso»","event.duration":«ns»,"url.path":"«path»",'
    '"http.response.status_code":«status»}',
    "zap": '{"level":"info","ts":«end_s»,"msg":"«path»",' + ASKED + ',"latency":«s»}',
    "zerolog": '{"level":"info",' + ASKED + ',"duration":«ms».0,"time":"«end_iso»","message":""}',
    "Echo": '{"time":"«end_iso»",' + ASKED + ',"latency":«ns»,"latency_human":"«go»"}',
    "logrus": '{"level":"info",' + ASKED + ',"msg":"done","time":"«end_iso»","took":«ns»}',
    "pino-http": '{"level":30,"time":«end_ms»,"req":{"method":"«method»","url":"«path»","headers":'
    '{"duration":"9"}},"res":{"statusCode":«status»},"responseTime":«ms»,"msg":"request completed"}',
    "express-winston": '{"level":"info","message":"HTTP «method» «path»","meta":{"req":{"url":'
    '"«path»","method":"«method»"},"res":{"statusCode":«status»},"responseTime":«ms»},'
    '"timestamp":"«end_iso»"}',
    "Serilog": '{"Timestamp":"«end_iso»","MessageTemplate":"HTTP","Properties":{"RequestMethod":'
    '"«method»","RequestPath":"«path»","StatusCode":«status»,"Elapsed":«ms».0}}',
    "ASP.NET Core": '{"Timestamp":"«end_iso»","State":{"ElapsedMilliseconds":«ms».0,"StatusCode":'
    '«status»,"Method":"«method»","Path":"«path»"}}',
    "logstash-logback": '{"@timestamp":"«end_iso»","message":"«request»","method":"«method»",'
    '"status_code":«status»,"requested_uri":"«path»","elapsed_time":«ms»}',
    "GitLab": '{"time":"«end_iso»",' + ASKED + ',"db_duration_s":«up_s»,"duration_s":«s»}',
    "Python": '{"asctime":"«end:%Y-%m-%d %H:%M:%S»,«end_frac»",' + ASKED + ',"process_time":«s»}',
    "API Gateway": '{"requestTime":"«start_clf»","httpMethod":"«method»","resourcePath":"«path»",'
    '"status":"«status»","responseLatency":"«ms»","integrationLatency":"«up_ms»"}',
    "HAProxy": '{"time":"«start_iso»",' + ASKED + ',"Tr":«up_ms»,"Ta":«ms»}',
    "HAProxy, the session's time": '{"time":"«start_iso»",'
    + ASKED
    + ',"t":{"tr":«up_ms»,"tt":«ms»}}',
    "Tomcat 9": '{"time":"[«end_clf»]","request":"«request»","statusCode":"«status»",'
    '"elapsedTime":"«ms»"}',
    "Cloudflare, dates": '{"ClientRequestURI":"«path»","EdgeEndTimestamp":"«end_iso»",'
    '"EdgeResponseStatus":«status»,"EdgeStartTimestamp":"«start_iso»"}',
    "a start and an end": '{"start_time":«start_s»,"end_time":«end_s»,' + ASKED + "}",
    "Cloudflare, with the origin's time": '{"ClientRequestURI":"«path»","EdgeEndTimestamp":"«end_iso»",'
    '"EdgeResponseStatus":«status»,"EdgeStartTimestamp":"«start_iso»","OriginResponseDurationMs":«up_ms»}',
    "CloudFront": '{"date":"«end:%F»","time":"«end:%T»","x-edge-location":"FRA",'
    + ASKED
    + ',"time-taken":"«s»"}',
    "an unknown name, in the order of the lines": '{"time":"«start_iso»",'
    + ASKED
    + ',"process":"«us»"}',
    "an unknown name, beside its part": '{"time":"«start_iso»",'
    + ASKED
    + ',"upstream_time":«up_ms»,"session_duration":«ms»}',
    "seconds and nanoseconds": '{"time":"«end_iso»",'
    + ASKED
    + ',"latency":{"seconds":«whole_s»,"nanos":«nanos»}}',
    "ISO 8601 duration": '{"time":"«end_iso»",' + ASKED + ',"duration":"PT«s»S"}',
    "Caddy, fractions of ms": '{"ts":«end_ms».5,"msg":"handled request","request":{"method":"«method»",'
    '"uri":"«path»"},"duration":«ms».0,"status":«status»}',
    "Elasticsearch": '{"_source":{"message":"' + NGINX.replace('"', '\\"') + ' «s»"}}',
    "Fluent Bit": '{"date":«end_s»,"log":"' + NGINX.replace('"', '\\"') + ' «s»"}',
    "Loki": '{"labels":{},"line":"'
    + APACHE.replace('"', '\\"')
    + ' «us»","timestamp":"«end_iso»"}',
    "JSON in an envelope": '{"@timestamp":"«end_iso»","message":"'
    + ('{"time":"«end_iso»",' + ASKED + ',"duration_ms":«ms»}').replace('"', '\\"')
    + '"}',
    "a sentence in an envelope": '{"timestamp":"«end_iso»","message":"«method» «path» «status» «go»"}',
    "zap's console": "«end_iso»\tINFO\tweb/log.go:9\tserved\t{" + ASKED + ', "elapsed": "«go»"}',
    "stern": 'web-0 app {"time":"«end_iso»",' + ASKED + ',"duration_ms":«ms»}',
    "OTLP, older names": '{"resourceSpans":[{"scopeSpans":[{"spans":[{"kind":3,"startTimeUnixNano":'
    '"1","endTimeUnixNano":"«end_ms»000000"},{"kind":"SPAN_KIND_SERVER","startTimeUnixNano":'
    '"«start_ms»000000","endTimeUnixNano":"«end_ms»000000","attributes":[{"key":"http.target",'
    '"value":{"stringValue":"«path»"}},{"key":"http.status_code","value":{"intValue":«status»}}]}]}]}]}',
}
SEVERAL_LINES = {
    "Rails": RAILS.format("start") + 'Started «method» "«path»" for «client» at «start:%F %T %z»\n'
    + RAILS.format("start") + "Processing by ShopController#show as HTML\n"
    + RAILS.format("start") + "  Rendered shop/show.html.erb (Duration: 9999.9ms)\n"
    + RAILS.format("end") + "Completed «status» Some Words in «ms»ms (Views: 1.1ms)",
    "Rails on Ruby 3.1": RAILS.format("start").replace(" #", "#")
    + 'Started «method» "«path»" for «client» at «start:%F %T %z»\n'
    + RAILS.format("end").replace(" #", "#") + "Completed «status» OK in «ms»ms (Views: 1.1ms)",
    "Fastify": '{"level":30,"time":«start_ms»,"pid":7,"reqId":"req-«number»","req":{"method":'
    '"«method»","url":"«path»"},"msg":"incoming request"}\n{"level":30,"time":«end_ms»,"pid":7,'
    '"reqId":"req-«number»","res":{"statusCode":«status»},"responseTime":«ms».0,"msg":"request completed"}',
    "among other records": '{"time":"«start_iso»","msg":"query","duration_ms":99999}\n'
    '{"time":"«end_iso»",' + ASKED + ',"duration_ms":«ms»}',
}  # fmt: skip
TABLES = {
    "IIS": (f"#Software: IIS\n{W3C_FIELDS} time-taken", W3C + " «ms»"),
    "IIS, more fields": (f"{W3C_FIELDS} time-taken sc-bytes X-Real-IP", W3C + " «ms» «sent» -"),
    "Tomcat's extended valve": (
        "#Fields: c-ip date time cs-method cs-uri sc-status time-taken",
        "«client» «end:%F %T» «method» «path» «status» «s»",
    ),
    "JMeter": (
        "timeStamp,elapsed,label,responseCode,responseMessage,threadName,bytes,URL,Latency,Connect",
        '«start_ms»,«ms»,Open page,«status»,"OK, good",Group 1-1,«size»,http://shop«path»,«up_ms»,1',
    ),
    "spreadsheet": (
        "Requests of last week\n\nTime,Method,URL,Status,Response time (ms)",
        "«end:%F %T»,«method»,«path»,«status»,«ms»",
    ),
    "quoted, with semicolons": (
        '"Date";"Time";"Path";"Status";"Duration"',
        '«end:%d.%m.%Y»;«end:%T»;"«path»";"«status»";"«s»"',
    ),
    "all quoted": (
        '"timestamp","url","status","latency_ms"',
        '"«end_iso»","«path»","«status»","«ms»"',
    ),
    "W3C with quotes": (
        "#Fields: date time time-taken sc-status cs-method cs-uri-stem cs(User-Agent)",
        '«end:%F %T» «ms» «status» «method» «path» "«agent»"',
    ),
    "decimal commas": (
        "time;url;status;duration_s",
        "«end:%d.%m.%Y %T»;«path»;«status»;«whole_s»,«frac»",
    ),
    "a page and a result": ("When,Page,Result,Time taken (ms)", "«end_iso»,«path»,«status»,«ms»"),
    "tabs": ("ts\tpath\tcode\tseconds", "«end_s»\t«path»\t«status»\t«s»"),
}
LOGS = {
    **{name: ("", line) for name, line in (TEXT | SEVERAL_LINES).items()},
    **{f"JSON: {name}": ("", line) for name, line in JSON.items()},
    **TABLES,
}


@pytest.mark.parametrize("name", LOGS)
def test_every_request_is_counted_and_timed_in_the_second_in_which_it_ended(name, executor):
    header, line = LOGS[name]
    for seed in range(3):
        made = requests(seed)
        reading = reading_of(written(line, made, header))
        title_rows = name == "spreadsheet"
        assert (reading.ops, reading.unread) == (len(made), title_rows), reading.source.declaration
        assert sorted(reading.etimes_ms) == sorted(each.ms for each in made), reading.source
        assert slowest_in(reading) == slowest_of(made), reading.source
        operations = sorted(reading.slowest, key=lambda each: each.target.rpartition("/")[2])
        assert {(each.etime_ns // 10**6, each.result) for each in operations} == {
            (each.ms, each.status) for each in made
        }


@pytest.mark.parametrize(
    ("request_line", "session"),
    [
        (
            '[«start_iso»] shop "«request»" «status» - 0 «size» «ms» «up_ms» "10.0.0.4:8080"',
            '[2024-03-05T09:00:00.000Z] db "- - -" 0 - 512 2048 60000 - "10.0.0.9:5432"',
        ),
        (
            '{"start_time":"«start_iso»",' + ASKED + ',"duration":«ms»}',
            '{"start_time":"2024-03-05T09:00:00.000Z","status":0,"duration":60000}',
        ),
        (
            APACHE + ' «number» "web@docker" "http://10.0.0.4:80" «ms»ms "shop.example.com"',
            '192.0.2.1 - - [05/Mar/2024:09:00:00 +0000] "GET /ws HTTP/1.1" 0 0 "-" "-" 77 '
            '"web@docker" "http://10.0.0.4:80" 60000ms "shop.example.com"',
        ),
    ],
)
def test_a_connections_lifetime_in_a_layout_of_ones_own_is_counted_but_not_timed(
    request_line, session, executor
):
    made = requests(0)
    reading = reading_of(written(request_line, made, session))
    assert (reading.ops, slowest_in(reading)) == (len(made) + 1, slowest_of(made))


@pytest.mark.parametrize("usual", ["", '"response_time":"-",', '"response_time":null,'])
def test_the_slowest_request_may_have_its_duration_under_another_key(usual, executor):
    made, line = requests(0), '{"time":"«end_iso»",' + ASKED + ",%s:«s»}"
    keys = [f'{usual}"request_time"' if each.ms > 999 else '"response_time"' for each in made]
    data = b"".join(written(line % key, [each]) for key, each in zip(keys, made, strict=True))
    assert slowest_in(reading_of(data)) == slowest_of(made)


def by_turns(usual, other, made):
    """The slowest request and every third one are written the other way."""
    lines = (other if each.ms > 999 or each.number % 3 == 0 else usual for each in made)
    return b"".join(written(line, [each]) for line, each in zip(lines, made, strict=True))


STAMPED = '{"time":"«end_iso»",' + ASKED
MONGODB = '{"t":{"$date":"«end_iso»"},"c":"%s","msg":"Slow query","attr":{"type":"%s","ns":"a.b",'
MONGODB += '"command":{"%s":"b"},"durationMillis":«ms»}}'
WRITE = MONGODB % ("WRITE", "update", "q")
OLD_MONGODB = "«end_iso» I %s [conn1] %s a.b command: { q: 1 } «ms»ms"


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        (STAMPED + ',"rt":«s»,"request_time":"-"}', STAMPED + ',"rt":null,"request_time":«s»}'),
        (COMMON + " - shop.example.com «s» HIT", COMMON + " q=a shop.example.com «s» HIT"),
        (WRITE, WRITE),
        (WRITE, MONGODB % ("COMMAND", "command", "find")),
        (WRITE + "\n" + MONGODB % ("COMMAND", "command", "update"),) * 2,
        (OLD_MONGODB % ("COMMAND ", "command"), OLD_MONGODB % ("WRITE   ", "update")),
    ],
)
def test_each_request_is_timed_once_in_whichever_form_it_is_logged(usual, other, executor):
    made = requests(0)
    reading = reading_of(by_turns(usual, other, made))
    assert sorted(reading.etimes_ms) == sorted(each.ms for each in made)


def test_a_second_duration_key_in_another_unit_is_named():
    data = by_turns(STAMPED + ',"request_time":«s»}', STAMPED + ',"took_ms":«ms»}', requests(0))
    assert "took_ms in place of request_time" in reading_of(data).source.assumptions[0]


def test_of_two_duration_keys_in_different_units_the_commoner_is_read():
    data = by_turns(STAMPED + ',"took_ms":«ms»}', STAMPED + ',"request_time":«s»}', requests(1, 9))
    assert data.count(b"took_ms") == data.count(b"request_time") + 1
    assert "request_time in place of took_ms" in reading_of(data).source.assumptions[0]


def with_last_field(line, values, typical_ms=180):
    made = requests(0, typical_ms=typical_ms)
    rows = zip(made, cycle(values))
    return made, b"".join(written(f"{line} {value}", [each]) for each, value in rows)


@pytest.mark.parametrize(
    ("line", "values", "server", "is_timed"),
    [
        (COMMON + " «us»", [1, 2, 1, 7, 25], "tomcat10", True),
        (COMMON + " «us»", [811, 20455], "tomcat10", True),
        (COMMON + " «us»", range(400, 9000, 830), "tomcat10", False),
        (COMMON + " «ms»", [1, 2, 1, 7, 25], "tomcat9", False),
        (NGINX + " «s»", ["2.125", "1.504", "1.875"], None, True),
        (NGINX + " «s»", ["12.125", "0.904", "41.875"], None, False),
        (NGINX, [811, 20455], None, False),
    ],
)
def test_another_number_at_the_end_is_not_taken_for_the_duration(line, values, server, is_timed):
    made, data = with_last_field(line, values)
    reading = reading_of(data, format=server)
    assert sorted(reading.etimes_ms) == sorted(each.ms for each in made if is_timed)
    assert is_timed or "--log-format" in reading.source.advice[0]


@pytest.mark.parametrize("client", ["2001:db8::1", "::1"])
def test_an_address_before_a_colon_may_be_ipv6(client, executor):
    made = [each._replace(client=client) if each.number == 7 else each for each in requests(0)]
    reading = reading_of(written('[«end_clf»] «client»: "«request»" «status» «s»', made))
    assert (reading.ops, reading.unread) == (len(made), 0)


@pytest.mark.parametrize("fields", ["«ms» «size»", "- «size» «ms»"])
def test_answers_without_a_body_show_which_number_is_the_size(fields):
    made = [
        each._replace(status=304, size=0)
        if each.number % 3 == 0
        else each._replace(size=each.size // 20)
        for each in requests(0)
    ]
    reading = reading_of(written(COMMON.replace("«size»", fields), made), format="tomcat9")
    assert sorted(reading.etimes_ms) == sorted(each.ms for each in made)


def test_fine_stamps_show_the_start_with_no_slow_request():
    made = [each for each in requests(0, 60, gap_ms=20) if each.ms < 999]
    line = '{"time":"«start_iso»",' + ASKED + ',"duration_ms":«ms»}'
    assert reading_of(written(line, made)).source.stamps_start
    assert not reading_of(written(line.replace("start", "end"), made)).source.stamps_start


def test_slow_clients_do_not_make_the_upstreams_time_the_requests():
    made, data = with_last_field(NGINX + " «s»", ["0.004", "0.020", "0.090"], typical_ms=3000)
    assert sorted(reading_of(data).etimes_ms) == sorted(each.ms for each in made)


@pytest.mark.parametrize(("line", "gap_ms"), [(NGINX + " «us»", 1000), (APACHE + " «ms»", -1000)])
def test_a_slow_request_on_the_last_line_shows_what_the_stamp_marks(line, gap_ms):
    *made, last = sorted(each._replace(ms=50 + each.number * 9) for each in requests(0))
    made.append(last._replace(start_ms=made[-1].start_ms + gap_ms, ms=4000))
    reading = reading_of(written(line, made))
    assert slowest_in(reading) == slowest_of(made)
    assert "the stamp" in reading.source.assumptions[0]


@pytest.mark.parametrize(
    ("line", "stray"),
    [
        (
            STAMPED + ',"duration_ms":«ms»}',
            '{"time":"2024-03-05T09:00:01.000Z","status":"ok","duration_ms":60000}',
        ),
        (
            f'Mar  5 09:00:01 lb haproxy[1]: {HAPROXY} shop.example.com {TIMERS} "«request»"',
            "Mar  5 09:00:01 lb haproxy[1]: 192.0.2.1:4000 [05/Mar/2024:09:00:01.000] fe/1: SSL "
            "handshake failure",
        ),
    ],
)
def test_a_line_that_is_no_request_changes_nothing(line, stray, executor):
    made = requests(0)
    reading = reading_of(written(line, made, stray))
    assert (reading.ops, slowest_in(reading)) == (len(made), slowest_of(made))


def test_a_start_and_an_end_in_whole_seconds_give_no_duration():
    line = '{"EdgeStartTimestamp":"«start:%FT%TZ»","EdgeEndTimestamp":"«end:%FT%TZ»",' + ASKED + "}"
    reading = reading_of(written(line, requests(0)))
    assert (reading.ops, reading.slowest) == (len(requests(0)), [])
    assert "log them with a fraction" in reading.source.advice[0]


def test_a_unit_that_would_make_a_request_last_an_hour_is_not_assumed():
    made = requests(0)
    lines = [STAMPED + ',"latency":' + ("«ns»}" if each.ms > 999 else "«us»}") for each in made]
    reading = reading_of(
        b"".join(written(line, [each]) for line, each in zip(lines, made, strict=True))
    )
    assert (reading.ops, reading.slowest) == (len(made), [])
    assert "microseconds or nanoseconds" in reading.source.advice[0]


@pytest.mark.parametrize(
    ("server", "line"),
    [
        ("tomcat9", COMMON + " «ms» «up_ms»"),  # %D %F
        ("tomcat9", COMMON.replace("«size»", "«ms» «size»")),
        ("tomcat10", COMMON.replace("end_clf", "start_clf") + " «us»"),  # as 11.0.14 writes it
    ],
)
def test_the_lines_settle_what_the_servers_name_leaves_open(server, line):
    made = requests(0)
    assert slowest_in(reading_of(written(line, made), format=server)) == slowest_of(made)


def test_tomcat_10s_extended_log_has_the_start_and_whole_seconds():
    header = (
        "#Fields: date time cs-method cs-uri sc-status time-taken\n#Software: Apache Tomcat/10.1"
    )
    reading = reading_of(
        written("«start:%F %T» «method» «path» «status» «whole_s»", requests(0), header)
    )
    assert (reading.etimes_ms[0], reading.source.stamps_start) == (3000, True)


def test_a_line_that_announces_a_request_is_not_counted_as_another():
    line = "«end_iso» Request starting «method» «path» - -\n"
    line += "«end_iso» Request finished «method» «path» - «status» «size» «ms».0000ms"
    assert reading_of(written(line, requests(0))).ops == len(requests(0))


def test_a_number_that_may_have_a_thousands_mark_is_not_guessed_at():
    data = written("«end:%F %T»;«path»;«status»;«ms»", requests(0), "time;path;status;latency_ms")
    reading = reading_of(re.sub(rb";(\d)(\d{3})\n", rb";\1.\2\n", data))
    assert (reading.ops, reading.slowest) == (len(requests(0)), [])
    assert "thousands mark" in reading.source.advice[0]


def test_a_number_too_long_for_a_float_is_no_obstacle():
    made, data = with_last_field(APACHE + " «us»", ["9" * 400])
    assert slowest_in(reading_of(data)) == slowest_of(made)


def test_a_key_that_ends_in_etime_is_no_duration():
    reading = reading_of(written("datetime=«end_iso» path=«path» status=«status»", requests(0)))
    assert (reading.ops, reading.slowest) == (len(requests(0)), [])


@pytest.mark.parametrize("name", LOGS)
def test_the_declaration_reads_the_redacted_lines_alike_and_is_run_natively(name):
    header, line = LOGS[name]
    data = written(line, requests(0), header)
    parser = detected(data)
    source, lines = parser.source, parser.unwrapped(data).splitlines(keepends=True)
    redacted = b"".join(
        redact_line(source.format, line, lambda *_: "x", source.declaration) for line in lines
    )
    assert [
        text for text in (b"192.0.2", b"Mozilla", b"item", b"shop.ex") if text in redacted
    ] == []
    assert "shop" not in source.declaration
    told = {"declaration": source.declaration or None, "format": source.format}
    assert reading_of(redacted, **told).numbers == reading_of(data).numbers
    with on_executor("native"):
        executor = type(parser_for(b"".join(lines), **told)._executor).__name__
    assert executor == "NativeExecutor" or not HAS_KERNEL
