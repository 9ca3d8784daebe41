import pickle
import traceback

import pytest

import farreach
from farreach.core.errors import InputError, RunError, redacted
from tests.command_line import command

SECRET = "hunter2"
URL = f"redis://:{SECRET}@127.0.0.1:9/0"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Cannot read 'redis://me:pw@db:1/0'.", "Cannot read 'redis://***@db:1/0'."),
        ("/runs/redis:/:pw@db/config.yaml", "/runs/redis:/***@db/config.yaml"),
        ("redis://:12/a#b@c?@db is wrong", "redis://***@db is wrong"),
        ("redis://:two words@db is wrong", "redis://***@db is wrong"),
        ("https://token@host/x", "https://***@host/x"),
        ("rediss://db/0?password=pw&a=1", "rediss://db/0?password=***&a=1"),
        ("Ask http://host:3000/ or me@host.", None),
        ("file:///home/me@work, or --image host:5000/a@sha256:1", None),
    ],
)
def test_the_credentials_of_a_url_are_masked_and_nothing_else(text, shown):
    assert str(pickle.loads(pickle.dumps(RunError(text)))) == (shown or text)
    assert redacted(shown or text) == (shown or text)


@pytest.mark.parametrize("variable", ["FARREACH_GRAFANA_TOKEN", "RAY_AUTH_TOKEN"])
def test_a_secret_of_the_environment_is_masked_however_it_is_quoted(monkeypatch, variable):
    monkeypatch.setenv(variable, token := "one\nand two")
    assert str(InputError(f"{token}, {token!r}")) == "***, '***'"


@pytest.mark.parametrize(
    "words",
    [
        [URL],
        ["train", URL],
        ["train", "grid", URL],
        ["train", "grid", f"--out={URL}"],
        ["train", "grid", f"task.bins=[{URL!r}]"],
        ["resume", URL],
        ["list", f"replay.redis_url={URL}"],
        ["sweep", "grid", f"--jobs={URL}"],
        ["jobs", "status", URL, "--kubernetes"],
        ["submit", "grid", "--kubernetes", "--image=a", f"--namespace={URL}", "--dry-run"],
    ],
)
def test_the_command_line_does_not_echo_a_url_in_the_wrong_place(words):
    status, out, err = command(*words)
    assert status == 2
    assert SECRET not in out + err


@pytest.mark.parametrize("key", ["name", "seed", "method", "ray.address", "task.gym_id"])
def test_a_url_with_a_password_is_refused_under_any_other_key(key):
    with pytest.raises(InputError, match=f"{key} is a URL with a secret"):
        farreach.train("gym", {key: URL})


@pytest.mark.parametrize("failure", ["open(url)", "int(url)", "{}[url]", "__import__(url)"])
def test_a_traceback_from_python_holds_no_secret_in_its_causes(tmp_path, failure):
    name = f"Failing{len(failure)}{ord(failure[0])}-v0"
    code = f"import gymnasium\ngymnasium.register({name!r}, lambda url: {failure})"
    (tmp_path / "failing.py").write_text(code)
    with pytest.raises(InputError) as refusal:
        farreach.train("gym", {"task.gym_id": f"failing.py:{name}", "task.kwargs.url": URL})
    shown = "".join(traceback.format_exception(refusal.value))
    assert "direct cause" in shown
    assert SECRET not in shown


def test_the_traceback_of_an_unforeseen_error_holds_no_secret(monkeypatch):
    monkeypatch.setattr(farreach, "report", lambda *_, **__: int(URL), raising=False)
    status, _, err = command("report", "run")
    assert (status, "Traceback" in err, "redis://***@" in err) == (1, True, True)
    assert SECRET not in err
