import os

import psutil
import pytest
import redis
import yaml

from farreach.deploy.runtimes.private_ray import free_port
from tests.deploy.jobs.servers import ROOT, eventually, program, serving


def test_the_shipped_redis_takes_any_password_unseen_and_outlives_a_kill(tmp_path):
    program("redis-server")
    _, stateful_set, _ = yaml.safe_load_all((ROOT / "k8s/base/redis.yaml").read_text())
    container = stateful_set["spec"]["template"]["spec"]["containers"][0]
    password, port = 'a "b" \\ $c é', free_port()
    arguments = [word.replace("$(MAX_MEMORY)", "64mb") for word in container["args"]]
    command = [*container["command"], *arguments, "--bind", "127.0.0.1", "--port", str(port)]
    options = {"cwd": tmp_path, "env": os.environ | {"REDISCLI_AUTH": password}}
    client = redis.Redis("127.0.0.1", port, password=password)

    def answers():
        try:
            return client.ping()
        except redis.ConnectionError:
            return False

    with serving(command, tmp_path / "first.log", **options) as server:
        eventually(answers, 20)
        client.set("episode", "kept")
        assert password not in " ".join(psutil.Process(server.pid).cmdline())
        with pytest.raises(redis.AuthenticationError):
            redis.from_url(f"redis://127.0.0.1:{port}").ping()
    with serving(command, tmp_path / "second.log", **options):
        eventually(answers, 20)
        assert client.get("episode") == b"kept"
