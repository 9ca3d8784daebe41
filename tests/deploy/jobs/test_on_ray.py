"""Real jobs, on one private Ray cluster with token authentication."""

import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import requests
import yaml

from farreach import load, sweep_frame
from farreach.deploy.jobs import ray_jobs
from farreach.deploy.jobs.cluster import OUT_KEY
from farreach.deploy.jobs.job import plan
from farreach.deploy.jobs.ray_requests import ray_requests
from farreach.deploy.monitoring.dashboard import dashboard
from farreach.deploy.runtimes.private_ray import OBJECT_STORE_BYTES, free_port, private_environment
from farreach.rundir.run import Run
from tests import tiny
from tests.deploy.jobs.kube import mount
from tests.deploy.jobs.servers import ROOT, dropping_proxy, eventually, program, serving
from tests.deploy.jobs.test_submit import ur5e
from tests.docs import lessons

PASSWORD = f"planted-{secrets.token_hex(8)}"
ON_RAY = {"runtime": "ray", "replay.shards": 1, "evaluation.interim": 0}
MAZE, REACH = (tiny.words(settings | ON_RAY) for settings in (tiny.LEARNS, tiny.REACH))
RAISED = """
from farreach.methods import CRL

class Raised(CRL):
    def contrast(self, logits):
        return 1000 + super().contrast(logits)
"""
# The `ray` command, without Ray Client's server, for which it has no flag. That server ends the
# head unless the node is up within 30 s, and the node starts only after the dashboard.
RAY = """
from unittest.mock import patch
from ray.scripts import scripts

with patch.object(scripts, "get_ray_client_dependency_error", ImportError):
    scripts.main()
"""
AGENTS = {  # each port's flag, and the file in which the agent reports it
    "dashboard-agent-listen": "dashboard_agent_listen",
    "dashboard-agent-grpc": "metrics_agent",
    "metrics-export": "metrics_export",
    "runtime-env-agent": "runtime_env_agent",
}
START_SECONDS = 180
PATIENT = {  # Ray's own limits are 30 s to 60 s, which a busy machine misses
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": str(START_SECONDS),
    "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": str(START_SECONDS),
    "RAY_agent_register_timeout_ms": str(1000 * START_SECONDS),
    "RAY_worker_register_timeout_seconds": str(START_SECONDS),
}

# The cluster's start has limits of its own, and does not count against the first test's.
pytestmark = [
    pytest.mark.long,
    pytest.mark.xdist_group("ray-jobs"),
    pytest.mark.timeout(300, func_only=True),
]


@pytest.fixture(scope="module")
def cluster():
    with ExitStack() as stack:
        # In /tmp, since Ray's socket paths have to be short.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        redis_port = free_port()
        (scratch / "redis.conf").write_text(
            f"bind 127.0.0.1\nport {redis_port}\nrequirepass {PASSWORD}\ndir {scratch}\n"
            "appendonly yes\n"
        )
        redis = [program("redis-server"), scratch / "redis.conf"]
        stack.enter_context(serving(redis, scratch / "redis.log"))
        client = os.environ | private_environment(scratch)
        client["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{client['PATH']}"
        api = requests.Session()
        api.headers["Authorization"] = f"Bearer {client['RAY_AUTH_TOKEN']}"
        node = client | PATIENT | {"FARREACH_REDIS_PASSWORD": PASSWORD}
        url, head = stack.enter_context(ray_head(scratch, node, api))
        yield SimpleNamespace(
            url=url, api=api, client=client, head=head, redis=f"127.0.0.1:{redis_port}"
        )


@contextmanager
def ray_head(scratch, variables, api, attempts=3):
    """Started again if it ends, as when another process has taken one of its ports."""
    port, log = free_port(), scratch / "ray.log"
    url, agents = f"http://127.0.0.1:{port}", {file: free_port() for file in AGENTS.values()}
    command = [
        *(sys.executable, "-c", RAY, "start", "--head", "--block", "--num-cpus=4"),
        # Asked for by name, a dashboard that fails ends the head. Otherwise Ray goes on without it.
        *("--include-dashboard=true", "--dashboard-host=127.0.0.1", f"--dashboard-port={port}"),
        f"--port={free_port()}",
        *(f"--{flag}-port={agents[file]}" for flag, file in AGENTS.items()),
        *("--min-worker-port=0", "--max-worker-port=0"),
        f"--object-store-memory={OBJECT_STORE_BYTES}",
        f"--temp-dir={scratch}",
    ]

    def takes_a_job():
        # The raylet ends unless the agents have reported within a fixed 15 s, so this does it.
        for gcs in scratch.glob("session_latest/gcs_server_port_*"):
            for file, number in agents.items():
                if not (path := gcs.with_name(gcs.name.replace("gcs_server", file))).exists():
                    path.write_text(str(number))
        # The API answers before the node's agent, which runs the jobs, has started.
        return api.post(f"{url}/api/jobs/", json={"entrypoint": "true"}, timeout=60).ok

    with serving(command, log, env=variables, cwd=scratch) as head:
        eventually(lambda: head.poll() is not None or takes_a_job(), 2 * START_SECONDS)
        if head.poll() is None:
            yield url, head
            return
    assert attempts > 1, log.read_text()
    with ray_head(scratch, variables, api, attempts - 1) as again:
        yield again


def farreach_process(cluster, *words, status=0, cwd=ROOT, **variables):
    """In a process of its own, since Ray's client reads its token once."""
    command = [sys.executable, "-m", "farreach", *map(str, words), f"--address={cluster.url}"]
    done = subprocess.run(
        command, env=cluster.client | variables, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


class Operator:
    """Does with a RayJob what KubeRay and a kubelet would, with its mounts moved into `root`."""

    def __init__(self, cluster, root, ray_job, *config_maps):
        self.cluster, self.root, self.spec = cluster, root, ray_job["spec"]
        head = self.spec["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
        (self.container,) = head["containers"]
        self.mounts = {each["name"]: each["mountPath"] for each in self.container["volumeMounts"]}
        mount(head, config_maps, Path(self.moved(self.mounts["files"])))
        self.out = Path(self.moved(ray_job["metadata"]["annotations"][OUT_KEY]))

    def moved(self, word):
        return f"{self.root}{word}" if word.startswith(tuple(self.mounts.values())) else word

    def attempt(self):
        variables = {"PYTHONPATH": str(ROOT), "TMPDIR": str(self.root)}  # the image's, the pod's
        request = {
            "entrypoint": " ".join(map(self.moved, self.spec["entrypoint"].split())),
            "runtime_env": {"env_vars": variables},
        }
        answer = self.cluster.api.post(f"{self.cluster.url}/api/jobs/", json=request)
        self.job = f"{self.cluster.url}/api/jobs/{answer.json()['submission_id']}"

    def info(self):
        return self.cluster.api.get(self.job).json()

    def ended(self):
        return eventually(lambda: (info := self.info())["end_time"] and info, 240)

    def pre_stop(self):
        command = map(self.moved, self.container["lifecycle"]["preStop"]["exec"]["command"])
        subprocess.run(list(command), env=self.cluster.client, cwd=ROOT, check=True)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """With the shipped config, but for its ports and its pace."""
    folder, shipped = tmp_path_factory.mktemp("prometheus"), ROOT / "deploy/monitoring"
    address, ports = f"127.0.0.1:{free_port()}", {"maze": free_port(), "reach": free_port()}
    config = yaml.safe_load((shipped / "prometheus.yaml").read_text())
    config["global"]["scrape_interval"] = "1s"
    config["rule_files"] = [str(shipped / name) for name in config["rule_files"]]
    targets = [f"127.0.0.1:{port}" for port in ports.values()]
    config["scrape_configs"][0]["static_configs"] = [{"targets": targets}]
    (folder / "prometheus.yaml").write_text(yaml.dump(config))
    command = [
        program("prometheus"),
        f"--config.file={folder}/prometheus.yaml",
        f"--storage.tsdb.path={folder}/series",
        f"--web.listen-address={address}",
    ]

    def query(expression, run="", path="query", **when):
        variables = {"run": run, "id": ".*", "__range": "1h", "__rate_interval": "10s"}
        for name, value in variables.items():
            expression = expression.replace(f"${name}", value)
        answer = requests.get(f"http://{address}/api/v1/{path}", {"query": expression, **when})
        return answer.json()["data"]["result"]

    with serving(command, folder / "prometheus.log"):
        yield SimpleNamespace(query=query, ports=ports, start=time.time())


@pytest.fixture(scope="module")
def submitted(cluster, tmp_path_factory):
    """The job `own`, fetched. It took an ended job's name, and the user's files are deleted."""
    earlier = {"submission_id": "own", "entrypoint": "true", "metadata": {OUT_KEY: "/earlier"}}
    cluster.api.post(f"{cluster.url}/api/jobs/", json=earlier).raise_for_status()
    eventually(lambda: cluster.api.get(f"{cluster.url}/api/jobs/own").json()["end_time"])

    folder = tmp_path_factory.mktemp("submitted")
    mine = shutil.copytree(ROOT / "examples", folder / "mine")
    (mine / "my $(method).py").write_text(RAISED)
    settings = ON_RAY | {
        "name": "own",
        "method": f"{mine}/my $(method).py:Raised",
        "actors.count": 1,
        "agent.batch_size": 16,
        "budget.updates": 10,
        "budget.warmup_steps": 300,
        "evaluation.episodes": 2,
        "learners.device": "cpu",
        "replay.redis_url": f"redis://:{PASSWORD}@{cluster.redis}",
    }
    words = [*tiny.words(settings), f"--out={folder}/the runs"]
    # Ray's own client would go to RAY_ADDRESS.
    elsewhere = {"RAY_ADDRESS": f"http://127.0.0.1:{free_port()}"}
    farreach_process(cluster, "submit", mine / "own-env.yaml", *words, **elsewhere)
    shutil.rmtree(mine)
    eventually((folder / "the runs/own/run.json").exists)
    processes = psutil.Process(cluster.head.pid).children(recursive=True)
    arguments = [each.info for each in psutil.process_iter(["cmdline"]) if each in processes]
    log = farreach_process(cluster, "jobs", "logs", "own", "--follow")
    farreach_process(cluster, "jobs", "fetch", "own", "--out", folder / "home")
    return SimpleNamespace(arguments=str(arguments), log=log, run=Run(folder / "home"))


def test_a_job_trains_without_the_users_files_and_its_results_come_home(submitted):
    run = submitted.run
    assert "Report:" in submitted.log
    assert run.evaluation["updates"] == 10
    assert run.report_path.exists()
    assert (run.path / "inputs/my $(method).py").read_text() == RAISED
    assert load(run).act([1.0, 1.0, 0.0, 0.0], [1.5, 1.0]).shape == (2,)


def test_a_users_environment_and_method_reach_workers_that_lack_their_files(submitted):
    losses = [line["losses"] for line in submitted.run.metrics if line.get("losses")]
    assert losses[-1]["contrast"] > 1000


def test_the_password_is_in_no_answer_log_or_argument_list(cluster, submitted):
    answer = cluster.api.get(f"{cluster.url}/api/jobs/").text
    for text in (answer, submitted.log, submitted.arguments):
        assert "the runs/own" in text
        assert PASSWORD not in text


def test_a_stop_waits_longer_than_rays_three_seconds(cluster, tmp_path):
    (request,) = ray_requests(plan("point-maze", ["name=slow", "ray.shared_directory=true"]), "/x")
    script = "trap 'sleep 4; touch saved; exit 1' TERM; touch started; sleep 200"
    request["entrypoint"] = f"cd {shlex.quote(str(tmp_path))}; {script}"
    cluster.api.post(f"{cluster.url}/api/jobs/", json=request).raise_for_status()
    eventually((tmp_path / "started").exists)
    (job,) = json.loads(farreach_process(cluster, "jobs", "stop", "slow", "--follow", "--json"))
    assert job["state"] == "stopped"
    assert (tmp_path / "saved").exists()


@pytest.fixture(scope="module")
def retried(cluster, prometheus, dry_run, tmp_path_factory):
    """The RayJob `maze`: an attempt whose head pod is deleted, and one that ends."""
    folder = tmp_path_factory.mktemp("retried")
    maze = shutil.copy(tiny.LEARNS["task.maze"], folder / "my $(maze) é.txt")
    words = ["point-maze", *MAZE, f"task.maze={maze}", f"replay.redis_url=redis://{cluster.redis}"]
    words += ["name=maze", "checkpoints.seconds=1000", f"metrics.port={prometheus.ports['maze']}"]

    def attempt(updates):
        ray_job, files = dry_run(*words, f"budget.updates={updates}")
        operator = Operator(cluster, folder, ray_job, on_loopback(files))
        operator.attempt()
        return operator

    first = attempt(100_000)
    eventually(lambda: exported(first).get("farreach_updates_total", 0) > 0)
    first.pre_stop()
    saved = int(first.ended()["message"].rpartition("with ")[2].split()[0])
    second = attempt(saved + 100)
    return SimpleNamespace(first=first.info(), saved=saved, second=second.ended(), out=second.out)


def test_the_manifests_entrypoint_resumes_after_its_head_pod_is_deleted(retried):
    assert retried.first["status"] == "FAILED"  # which KubeRay retries, unlike STOPPED
    assert retried.saved > 0
    assert retried.second["status"] == "SUCCEEDED", retried.second["message"]
    run = Run(retried.out)
    assert [line["updates"] for line in run.metrics if line["kind"] == "resume"] == [retried.saved]
    assert run.evaluation["updates"] == retried.saved + 100


def on_loopback(config_map):
    """A pod's exporter binds every interface, which a test must not."""
    text = config_map["data"]["config.yaml"]
    assert text.count("0.0.0.0") == 1
    return config_map | {"data": {"config.yaml": text.replace("0.0.0.0", "127.0.0.1")}}


def exported(operator):
    assert not operator.info()["end_time"], operator.info()["message"]
    (port,) = (port for port in operator.container["ports"] if port["name"] == "farreach")
    lines = requests.get(f"http://127.0.0.1:{port['containerPort']}/metrics").text.splitlines()
    return {line.split("{")[0]: float(line.split()[-1]) for line in lines if line[0] != "#"}


def test_the_manifest_trains_reach_and_every_panel_has_data(
    cluster, prometheus, dry_run, tmp_path, retried
):
    """Only a maze has an eta, and only an arm has domains."""
    words = ["reach", *REACH, "name=arm", "evaluation.held_out=unseen", "ray.shared_directory=true"]
    ray_job, files = dry_run(*words, f"metrics.port={prometheus.ports['reach']}")
    operator = Operator(cluster, tmp_path, ray_job, on_loopback(files))
    operator.attempt()
    assert operator.ended()["status"] == "SUCCEEDED", operator.info()["message"]
    eventually(lambda: prometheus.query("max(up) == 0"))  # the runs have gone

    first, *others = (panel for panel in dashboard()["panels"] if panel["type"] != "row")
    bars = prometheus.query(first["targets"][0]["expr"], "arm")
    shown = {(bar["metric"]["series"], bar["metric"]["distance"]): bar["value"][1] for bar in bars}
    arm = f"arm {json.loads((Run(operator.out).path / 'run.json').read_text())['id'][:6]}"
    assert {series for series, _ in shown} == {f"{arm} train", f"{arm} unseen"}
    assert {key: float(value) for key, value in shown.items()} == {
        (f"{arm} {each['split']}", f"{each['low']:g} to {each['high']:g}"): each["success"]
        for each in Run(operator.out).evaluation["bins"]
        if each["success"] is not None
    }
    span = {"start": prometheus.start, "end": time.time(), "step": 5}
    has_reach = Run(retried.out).evaluation["reach_unbounded"] is not None  # near goals are solved
    for panel in others:
        for target in panel["targets"]:
            found = prometheus.query(target["expr"], "(maze|arm)", "query_range", **span)
            assert bool(found) == (panel["title"] != "Reach" or has_reach), target


@pytest.mark.long
def test_the_manifest_trains_a_ur5e_without_the_users_files(cluster, dry_run, tmp_path):
    keys = ur5e() | ON_RAY | {"ray.shared_directory": True, "metrics.port": free_port()}
    mine = shutil.copytree(keys["task.mjcf"].parent, tmp_path / "mine")
    ray_job, files, *pieces = dry_run("scene", *tiny.words(keys | {"task.mjcf": mine / "ur5e.xml"}))
    shutil.rmtree(mine)
    operator = Operator(cluster, tmp_path, ray_job, on_loopback(files), *pieces)
    operator.attempt()
    assert operator.ended()["status"] == "SUCCEEDED", operator.info()["message"]
    assert Run(operator.out).evaluation["updates"] == 10
    assert (operator.out / "inputs/ur5e.zip").stat().st_size > 4 * 2**20


def test_following_goes_on_after_dropped_connections_and_repeats_nothing(cluster, tmp_path):
    go = shlex.quote(str(tmp_path / "go"))
    script = f"echo said-one; until [ -e {go} ]; do sleep 0.1; done; echo said-two"
    job = {"submission_id": "flaky", "entrypoint": script}
    cluster.api.post(f"{cluster.url}/api/jobs/", json=job).raise_for_status()
    with dropping_proxy(int(cluster.url.rpartition(":")[2]), (tmp_path / "go").touch) as port:
        through = SimpleNamespace(client=cluster.client, url=f"http://127.0.0.1:{port}")
        shown = farreach_process(through, "jobs", "logs", "flaky", "--follow")
    assert shown == cluster.api.get(f"{cluster.url}/api/jobs/flaky/logs").json()["logs"]
    assert [at for at in shown.splitlines() if at.startswith("said-")] == ["said-one", "said-two"]


def test_a_wrong_token_and_a_wrong_name_each_have_their_message(cluster):
    wrong = {"RAY_AUTH_TOKEN": "lapsed"}
    assert "refused the token" in farreach_process(cluster, "jobs", "list", status=2, **wrong)
    assert "There is no job" in farreach_process(cluster, "jobs", "status", "absent", status=2)


def test_a_head_that_is_gone_or_frozen_is_reported(farreach, monkeypatch):
    monkeypatch.setattr(ray_jobs, "REQUEST_SECONDS", 0.2)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    # Ray would keep, for the whole process, whichever token it found.
    sdk = "ray.dashboard.modules.dashboard_sdk"
    monkeypatch.setattr(f"{sdk}.get_auth_headers_if_auth_enabled", lambda _: {})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (silent.getsockname()[1], free_port()):
            message = farreach("jobs", "list", f"--address=http://127.0.0.1:{port}", status=2)
            assert "Cannot reach Ray's Jobs API" in message


def test_the_tutorial_from_a_laptop_to_a_cluster(cluster, tmp_path, monkeypatch, no_report):
    def small(arguments):
        if arguments[0] not in ("train", "sweep", "submit"):
            return {}
        # `train` would start a second Ray, which test_ray_run covers.
        place = {"runtime": "ray"} if arguments[0] == "submit" else {}
        return tiny.MAZE | {"replay.shards": 1, "replay.capacity": 2000} | place

    def farreach(*words):
        if "--address" not in words:
            return lessons.in_this_process(*words)
        at = words.index("--address")
        return farreach_process(cluster, *words[:at], *words[at + 2 :], cwd=tmp_path)

    monkeypatch.chdir(tmp_path)
    lessons.follow("docs/tutorials/laptop-to-cluster.md", small, farreach)
    frame = sweep_frame("runs/seeds", "runs/ray", "runs/cluster")
    assert (set(frame["seed"]), len(set(frame["experiment"]))) == ({0, 1, 2, 3}, 1)
    assert (tmp_path / "comparison.html").exists()
