import os
import shutil
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent
os.environ["PATH"] = f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}"
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
for variable in [name for name in os.environ if name.startswith(("AWS_", "MLFLOW_", "WANDB_"))]:
    del os.environ[variable]
os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# An S3 client without credentials would ask a cloud's metadata address for some.
os.environ.update(AWS_ACCESS_KEY_ID="nobody", AWS_SECRET_ACCESS_KEY="no-such-secret")
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_ENDPOINT_URL="http://127.0.0.1:9")
os.environ.update(AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("gpu") else _no_skip_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skip_in_ci((yield))


def _no_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI lets no test skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def own_state(tmp_path_factory):
    """Where training marks its code as trusted, in place of the home directory."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ.pop("FARREACH_TRUST_CODE", None)


@pytest.fixture
def start_redis(tmp_path):
    """Starts real Redis servers, with any further options."""
    from farreach.bench.redis_server import RedisServer

    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server: sudo apt-get install redis-server")
    servers = []

    def start(*options):
        servers.append(RedisServer(tmp_path / f"redis-{len(servers)}", *options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    from farreach.bench.s3_server import S3Server

    pytest.importorskip("boto3", reason='pip install ".[s3]"')
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS: tests/install-tools.sh")
    server = S3Server(tmp_path_factory.mktemp("s3"))
    yield server
    server.close()


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The URL of an empty prefix on a real S3 server."""
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return f"s3://runs/{uuid.uuid4().hex}"


@pytest.fixture
def no_report(monkeypatch):
    """Leaves a run's page empty, since drawing it takes longer than a tiny run."""
    from farreach.reporting.run_page import render_report

    monkeypatch.setattr(f"{render_report.__module__}.render_report", lambda *_: "")


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A tiny inline run. Tests that change it take a copy."""
    import farreach
    from tests.tiny import MAZE

    folder = tmp_path_factory.mktemp("finished")
    return farreach.train("point-maze", MAZE, out=folder / "run")
