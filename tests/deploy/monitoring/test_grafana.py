"""Against a mock of Grafana's HTTP API. tests/deploy/jobs/test_on_ray.py runs the queries."""

import base64
import json
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from farreach.cli.grafana import app
from farreach.core.errors import InputError
from farreach.deploy.monitoring.grafana import PASSWORD_VARIABLE, TOKEN_VARIABLE, push
from farreach.deploy.runtimes.private_ray import free_port
from tests.deploy.jobs.servers import threaded

PROMETHEUS = "http://prometheus:9090"
ADMINS = ("Bearer admin", f"Basic {base64.b64encode(b'admin:secret').decode()}")


class Grafana(BaseHTTPRequestHandler):
    """Served under /grafana. Like the real one, it makes nothing twice."""

    def answer(self):
        size = int(self.headers.get("Content-Length", 0))
        status, body = self.route(json.loads(self.rfile.read(size) or "null"))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body or {"message": self.responses[status][0]}).encode())

    do_GET = do_POST = do_PUT = answer

    def route(self, body):
        path, store = self.path.removeprefix("/grafana/api"), self.server.store
        if (who := self.headers["Authorization"]) not in ADMINS:
            return 403 if who == "Bearer viewer" else 401, None
        if self.command == "GET":
            return 200 if path in store else 404, store.get(path)
        if self.command == "PUT" and path in store:
            place = path
        elif path in ("/datasources", "/folders"):
            place = f"{path}{'/uid' * (path == '/datasources')}/{body['uid']}"
            if place in store:
                return 409, None
        elif path == "/dashboards/db":
            place = f"/dashboards/uid/{body['dashboard']['uid']}"
            if "id" in body["dashboard"] or f"/folders/{body['folderUid']}" not in store:
                return 400, None
            if place in store and not body["overwrite"]:
                return 412, None
        else:
            return 404, None
        store[place] = body
        return 200, None

    def log_message(self, *_):
        pass


@pytest.fixture
def grafana(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "admin")
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    server = HTTPServer(("127.0.0.1", 0), Grafana)
    server.store = {}
    with threaded(server) as port:
        server.url = f"http://127.0.0.1:{port}/grafana"
        yield server


def test_push_can_be_repeated_and_installs_what_export_prints(grafana):
    words = ["push", "--url", f"{grafana.url}/", "--prometheus", PROMETHEUS]
    assert CliRunner().invoke(app, words).stdout == f"{grafana.url}/d/farreach\n"
    first = dict(grafana.store)
    assert CliRunner().invoke(app, words).exit_code == 0
    assert grafana.store == first
    assert first.keys() == {
        "/datasources/uid/farreach",
        "/folders/farreach",
        "/dashboards/uid/farreach",
        "/dashboards/uid/rayDefaultDashboard",
    }
    exported = json.loads(CliRunner().invoke(app, ["export"]).stdout)
    assert first["/dashboards/uid/farreach"]["dashboard"] == exported
    assert "farreach_eval_success_ratio" in exported["panels"][1]["targets"][0]["expr"]


def test_push_moves_the_data_source_and_keeps_what_is_not_ours(grafana, monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE)
    monkeypatch.setenv(PASSWORD_VARIABLE, "secret")
    grafana.store["/datasources/uid/farreach"] = {"url": "http://old", "basicAuthUser": "ops"}
    grafana.store["/dashboards/uid/rayDefaultDashboard"] = theirs = {"edited": True}
    push(grafana.url, PROMETHEUS, "admin")
    source = grafana.store["/datasources/uid/farreach"]
    assert (source["url"], source["basicAuthUser"]) == (PROMETHEUS, "ops")
    assert grafana.store["/dashboards/uid/rayDefaultDashboard"] is theirs


@pytest.mark.parametrize(
    ("token", "url", "message"),
    [
        ("", "{url}", f"Set {TOKEN_VARIABLE}"),
        ("wrong", "{url}", f"Unauthorized. Check {TOKEN_VARIABLE}"),
        ("hunter2\nhunter2", "{url}", "has a line break"),
        ("hunter2…", "{url}", "has a line break"),
        ("viewer", "{url}", "Admin role"),
        ("admin", "{url}/elsewhere", "sub-path"),
        ("admin", "http://127.0.0.1:{closed}", "No Grafana API answers"),
        ("admin", "http://admin:hunter2@127.0.0.1:{closed}", "no user name or password"),
    ],
)
def test_each_failure_says_what_to_do(grafana, monkeypatch, token, url, message):
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    with pytest.raises(InputError, match=message) as error:
        push(url.format(url=grafana.url, closed=free_port()), PROMETHEUS, "admin")
    assert "hunter2" not in str(error.value)
