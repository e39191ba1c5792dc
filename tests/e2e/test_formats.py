"""What real servers log is read with no option, and agrees with what their client saw."""

import json
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from lab.product import ask

SLOW_S = 2.5
QUICK_REQUESTS = 30
APP = """
import time

def application(environ, start_response):
    time.sleep(float(environ["QUERY_STRING"] or 0))
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
"""
SERVLET = """
import jakarta.servlet.http.*;
import org.apache.catalina.startup.Tomcat;
import org.apache.catalina.valves.JsonAccessLogValve;

public class App {
    public static void main(String[] args) throws Exception {
        var tomcat = new Tomcat();
        tomcat.setBaseDir(".");
        tomcat.setPort(Integer.parseInt(args[0]));
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        var context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "app", new HttpServlet() {
            protected void doGet(HttpServletRequest request, HttpServletResponse response) {
                try {
                    Thread.sleep((long) (1000 * Double.parseDouble(request.getQueryString())));
                } catch (InterruptedException stopped) {}
            }
        });
        context.addServletMappingDecoded("/*", "app");
        var valve = new JsonAccessLogValve();
        valve.setDirectory(new java.io.File(".").getAbsolutePath());
        valve.setPrefix("access.log");
        valve.setRotatable(false);
        valve.setBuffered(false);
        valve.setPattern("%h %t %r %s %b %D");
        tomcat.getHost().getPipeline().addValve(valve);
        tomcat.start();
        tomcat.getServer().await();
    }
}
"""
GUNICORN_FORMAT = '%(h)s %(l)s %(u)s %(t)s "%(r)s" %(s)s %(b)s "%(f)s" "%(a)s" %(L)s'
HAPROXY_FORMAT = (
    '%{+Q}o %{-Q}ci - - [%trg] %r %ST %B "" "" %cp %ms %ft %b %s %TR %Tw %Tc %Tr %Ta %tsc %ac '
    "%fc %bc %sc %rc %sq %bq %CC %CS %hrl %hsl"
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(folder, port, *command, output="output"):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    with (folder / output).open("w") as out, (folder / "errors").open("a") as errors:
        server = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=out, stderr=errors)
    try:
        deadline = time.monotonic() + 120
        while not subprocess.check_output(["ss", "-Hltn", f"sport = :{port}"]):
            assert server.poll() is None, (folder / "errors").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.1)
        yield port
    finally:
        server.terminate()
        server.wait(60)


def gunicorn(folder, log="access.log"):
    (folder / "app.py").write_text(APP)
    port = free_port()
    options = ["--threads=4", f"--access-logfile={log}", f"--access-logformat={GUNICORN_FORMAT}"]
    return running(folder, port, "gunicorn", f"--bind=127.0.0.1:{port}", *options, "app")


def uwsgi(folder):
    (folder / "app.py").write_text(APP)
    port = free_port()
    plugin = ["--plugin=python3"] if Path("/usr/lib/uwsgi/plugins").exists() else []
    options = ["--wsgi-file=app.py", "--threads=4", "--die-on-term", "--logto=access.log"]
    return running(folder, port, "uwsgi", *plugin, f"--http-socket=127.0.0.1:{port}", *options)


def tomcat(folder):
    (folder / "App.java").write_text(SERVLET)
    jars = [f"/usr/share/java/tomcat10-{name}.jar" for name in ("embed-core", "annotations-api")]
    port = free_port()
    return running(folder, port, "java", "-cp", ":".join(jars), "App.java", port)


@contextmanager
def squid(folder):
    with gunicorn(folder, "app.log") as app, TemporaryDirectory() as logs:
        Path(logs).chmod(0o777)  # it gives up being root
        port = free_port()
        (folder / "squid.conf").write_text(
            f"http_port 127.0.0.1:{port} accel defaultsite=127.0.0.1 no-vhost\n"
            f"cache_peer 127.0.0.1 parent {app} 0 no-query no-digest originserver "
            "no-netdb-exchange\n"
            "http_access allow all\nnever_direct allow all\ncache deny all\npinger_enable off\n"
            "visible_hostname localhost\ndns_nameservers 127.0.0.1\n"
            "udp_incoming_address 127.0.0.1\n"
            "pid_filename none\nshutdown_lifetime 0 seconds\ncache_log /dev/null\n"
            f"access_log stdio:{logs}/access.log\n"
        )
        (folder / "access.log").symlink_to(f"{logs}/access.log")
        with running(folder, port, "squid", "-N", "-n", f"test{port}", "-f", "squid.conf"):
            yield port
        (folder / "access.log").unlink()
        shutil.copy(f"{logs}/access.log", folder)


@contextmanager
def traefik(folder, form):
    with gunicorn(folder, "app.log") as app:
        port = free_port()
        service = {"loadBalancer": {"servers": [{"url": f"http://127.0.0.1:{app}"}]}}
        routers = {"web": {"rule": "PathPrefix(`/`)", "service": "app"}}
        routes = {"http": {"routers": routers, "services": {"app": service}}}
        settings = {
            "global": {"checkNewVersion": False, "sendAnonymousUsage": False},
            "entryPoints": {"web": {"address": f"127.0.0.1:{port}"}},
            "providers": {"file": {"filename": "routes.yml"}},
            "accessLog": {"filePath": "access.log", "format": form},
        }
        (folder / "routes.yml").write_text(json.dumps(routes))
        (folder / "traefik.yml").write_text(json.dumps(settings))
        with running(folder, port, "traefik", "--configFile=traefik.yml"):
            yield port


@contextmanager
def haproxy(folder, setting):
    with gunicorn(folder, "app.log") as app:
        port = free_port()
        (folder / "haproxy.cfg").write_text(
            "global\n log stdout format raw daemon\n"
            f"listen web\n mode http\n log global\n {setting}\n bind 127.0.0.1:{port}\n"
            " timeout client 60s\n timeout server 60s\n timeout connect 60s\n"
            f" server app 127.0.0.1:{app}\n"
        )
        with running(folder, port, "haproxy", "-f", "haproxy.cfg", output="access.log"):
            yield port


def haproxy_quoted(folder):
    return haproxy(folder, f"log-format '{HAPROXY_FORMAT}'")


SERVERS = {
    "gunicorn": (gunicorn, ()),
    "gunicorn-string": (gunicorn, ("--log-format", GUNICORN_FORMAT)),
    "uwsgi": (uwsgi, ()),
    "tomcat-json": (tomcat, ()),
    "squid": (squid, ()),
    "traefik-common": (lambda folder: traefik(folder, "common"), ()),
    "traefik-json": (lambda folder: traefik(folder, "json"), ()),
    "haproxy-clf": (lambda folder: haproxy(folder, "option httplog clf"), ()),
    "haproxy-string": (haproxy_quoted, ("--log-format", HAPROXY_FORMAT)),
}


def fetch(port, path):
    """Its status, when it began and when it ended."""
    connection, began = HTTPConnection("127.0.0.1", port, timeout=60), time.time()
    connection.request("GET", path, headers={"User-Agent": 'probe "1" 9.999'})
    response = connection.getresponse()
    response.read()
    connection.close()
    return response.status, began, time.time()


@pytest.mark.parametrize("name", SERVERS)
def test_the_slow_request_has_its_length_and_ends_when_the_client_saw_it_end(name, tmp_path):
    start, options = SERVERS[name]
    with start(tmp_path) as port, ThreadPoolExecutor() as pool:
        deadline = time.monotonic() + 60
        while fetch(port, "/ready?0")[0] != 200:
            assert time.monotonic() < deadline
            time.sleep(0.2)
        slow = pool.submit(fetch, port, f"/slow?{SLOW_S}")
        for number in range(QUICK_REQUESTS):
            fetch(port, f"/item/{number}?0.00{number % 7}")
            time.sleep(0.1)
        _, began, ended = slow.result()
        log, deadline = tmp_path / "access.log", time.monotonic() + 30
        while log.read_text().count("/item/") < QUICK_REQUESTS and time.monotonic() < deadline:
            time.sleep(0.1)

    [summary] = ask("summary", log, *options)
    assert summary["ops"] == log.read_text().count("GET") > QUICK_REQUESTS + 1
    seconds = ask("replay", log, *options)
    [worst] = [row for row in seconds if (row["peak_ms"] or 0) == summary["peak_ms"]]
    assert SLOW_S * 1000 - 5 <= worst["peak_ms"] <= (ended - began) * 1000 + 500
    # A start in whole seconds can place the end one second early.
    assert int(began + SLOW_S) - 1 <= worst["epoch"] <= ended + 0.5
