"""Against a mock of Grafana's HTTP API. tests/deploy/jobs/test_on_ray.py runs the queries."""

import json

import pytest

from farreach.core.errors import InputError
from farreach.deploy.monitoring.dashboard import dashboard
from farreach.deploy.monitoring.grafana import PASSWORD_VARIABLE, TOKEN_VARIABLE, push
from farreach.deploy.runtimes.private_ray import free_port
from tests.command_line import command
from tests.deploy.jobs.servers import threaded
from tests.deploy.monitoring.grafana_mock import Grafana

PROMETHEUS = "http://prometheus:9090"
OLDER = dashboard() | {"panels": []}


@pytest.fixture
def grafana(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "admin")
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    with threaded(server := Grafana()):
        yield server


def pushed(grafana, *flags):
    status, out, errors = command("grafana", "push", f"--url={grafana.url}/", *flags)
    assert status == 0, errors
    return out.strip().removeprefix(f"{grafana.url}/d/")


def panels(grafana, uid="farreach"):
    return grafana.dashboards[uid][-1]["data"]["panels"]


@pytest.mark.parametrize("major", [11, 12, 13])
def test_push_can_be_repeated_and_installs_what_export_prints(grafana, major):
    grafana.major = major
    assert pushed(grafana, "--prometheus", PROMETHEUS) == pushed(grafana) == "farreach"
    assert {uid: len(saves) for uid, saves in grafana.dashboards.items()} == {
        "farreach": 1,
        "rayDefaultDashboard": 1,
    }
    assert list(grafana.folders.values()) == ["farreach"]
    assert grafana.sources["farreach"]["url"] == PROMETHEUS
    assert panels(grafana) == json.loads(command("grafana", "export")[1])["panels"]
    assert "farreach_eval_success_ratio" in panels(grafana)[1]["targets"][0]["expr"]


@pytest.mark.parametrize(("major", "pushes"), [(11, 0), (12, 0), (13, 1), (13, 3)])
def test_what_the_last_release_pushed_is_updated_and_not_doubled(grafana, major, pushes):
    grafana.major, grafana.folders["farreach"] = major, "farreach"  # as far as it got before 13
    for _ in range(pushes):
        assert (
            grafana.save({"dashboard": OLDER, "folderUid": "farreach", "overwrite": True})[0] == 200
        )
    uid = pushed(grafana)
    assert pushed(grafana) == uid
    assert grafana.dashboards.keys() == {uid, "rayDefaultDashboard"}
    assert len(grafana.folders) == 1
    assert panels(grafana, uid) == dashboard()["panels"]


def test_an_edit_is_kept_until_it_is_overwritten_and_a_move_for_good(grafana, monkeypatch, caplog):
    grafana.folders |= {"theirs": "farreach", "team": "Team"}
    pushed(grafana)
    grafana.save({"dashboard": OLDER | {"version": 1}, "folderUid": "team"})
    pushed(grafana)
    assert panels(grafana) == []
    assert "--overwrite" in caplog.text
    pushed(grafana, "--overwrite")
    assert panels(grafana) == dashboard()["panels"]
    newer = dashboard() | {"panels": [{"id": 1}]}
    monkeypatch.setattr(f"{push.__module__}.dashboard", lambda: newer)
    pushed(grafana)
    assert panels(grafana) == newer["panels"]
    assert grafana.dashboards["farreach"][-1]["folderUid"] == "team"
    assert len(grafana.folders) == 2


def test_push_moves_the_data_source_only_when_told_and_keeps_what_is_not_ours(grafana, monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE)
    monkeypatch.setenv(PASSWORD_VARIABLE, "secret")
    grafana.major = 13
    theirs = {"name": "Ours", "type": "prometheus", "access": "proxy", "url": "http://old"}
    grafana.sources["farreach"] = dict(theirs)
    grafana.save({"dashboard": {"uid": "rayDefaultDashboard", "title": "Edited"}})
    pushed(grafana)
    assert grafana.sources["farreach"] == theirs
    pushed(grafana, "--prometheus", PROMETHEUS)
    assert grafana.sources["farreach"] == theirs | {"url": PROMETHEUS}
    assert len(grafana.dashboards["rayDefaultDashboard"]) == 1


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
