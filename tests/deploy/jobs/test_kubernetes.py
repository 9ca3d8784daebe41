"""Against a real API server. The tests play the operator, and farreach has its least rights."""

import base64
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from threading import Thread, Timer
from types import SimpleNamespace

import pytest
import yaml
from kubernetes.config import incluster_config

from farreach.deploy.jobs import cluster, kuberay
from farreach.deploy.runtimes.private_ray import free_port
from tests import tiny
from tests.deploy.jobs.kube import api_server, kubelet, scheduler
from tests.deploy.jobs.servers import ROOT, eventually, program
from tests.deploy.jobs.test_submit import PASSWORD, templates, ur5e

CORE, JOBS = "/api/v1/namespaces/farreach", "/apis/ray.io/v1/namespaces/farreach/rayjobs"
SUBMIT = ["submit", "point-maze", "--kubernetes", "--image=farreach:test"]

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kubernetes")]


def built_in(overlay):
    """The overlay's objects, but for the Prometheus operator's, which test_alerts.py checks."""
    text = subprocess.check_output([program("kustomize"), "build", ROOT / "k8s/overlays" / overlay])
    return [item for item in yaml.safe_load_all(text) if "coreos" not in item["apiVersion"]]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kube")) as kube:
        kube.kubectl("apply", "-f-", stdin=yaml.dump_all(built_in("cpu")))
        yield kube


def token_for(server, account):
    path = f"{CORE}/serviceaccounts/{account}/token"
    return server.call("POST", path, {"spec": {}}).json()["status"]["token"]


@pytest.fixture
def bare(server, monkeypatch):
    """The server, with a kubeconfig for the submitter's account."""
    monkeypatch.setenv(
        "KUBECONFIG", str(server.kubeconfig(token_for(server, "farreach-submitter")))
    )
    return server


@pytest.fixture
def kube(bare, monkeypatch):
    """The same, with KubeRay's CRD and no job."""
    for module in (cluster, kuberay):
        monkeypatch.setattr(module, "POLL_SECONDS", 0.05)
    crd = os.environ.get("FARREACH_RAYJOB_CRD") or pytest.skip(
        "set FARREACH_RAYJOB_CRD to the path of KubeRay's ray.io_rayjobs.yaml"
    )
    if not bare.call("GET", JOBS, expect=None).ok:
        bare.kubectl("apply", "--server-side", "-f", crd)
    eventually(lambda: bare.call("DELETE", JOBS, expect=None).ok)
    for kind in ("pods?gracePeriodSeconds=0", "events"):
        bare.call("DELETE", f"{CORE}/{kind}")
    return bare


def operate(kube, name, **status):
    kube.call("PATCH", f"{JOBS}/{name}/status", {"status": status})


def start_pod(kube, job, group, name, phase=None):
    """As the operator would. With a phase, it is on the node `test`."""
    pod = templates(kube.call("GET", f"{JOBS}/{job}").json())[group]
    pod["metadata"]["name"] = name
    pod["spec"] |= {"nodeName": "test"} if phase else {}
    made = kube.call("POST", f"{CORE}/pods", pod).json()
    if phase:
        kube.call("PATCH", f"{CORE}/pods/{name}/status", {"status": {"phase": phase}})
    return made


@pytest.fixture
def status(farreach):
    return lambda name: json.loads(farreach("jobs", "status", name, "--kubernetes", "--json"))


@contextmanager
def garbage_collector(kube, name):
    def collect():
        eventually(lambda: "deletionTimestamp" in kube.call("GET", f"{JOBS}/{name}").text)
        kube.call("PATCH", f"{JOBS}/{name}", {"metadata": {"finalizers": None}})

    (thread := Thread(target=collect)).start()
    yield
    thread.join()


@pytest.mark.slow
def test_a_missing_crd_is_named(bare, farreach):
    crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/rayjobs.ray.io"
    bare.call("DELETE", crd, expect=(200, 404))
    eventually(lambda: bare.call("GET", JOBS, expect=None).status_code == 404)
    for words in (SUBMIT, ["jobs", "status", "any", "--kubernetes"]):
        assert "Install the KubeRay operator" in farreach(*words, status=2)


@pytest.mark.parametrize(("overlay", "count"), [("cpu", 15), ("gpu", 15), ("bucket", 9)])
def test_the_overlays_are_valid_and_their_pods_are_restricted(server, overlay, count):
    # As new objects, since some of the fields that an overlay sets cannot be changed.
    objects = built_in(overlay)
    for item in objects:
        item["metadata"]["name"] += "-trial"
    flags = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"]
    made = server.kubectl("create", *flags, "-f-", stdin=yaml.dump_all(objects))
    assert len(made.stdout.splitlines()) == len(objects) == count


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        ["reach"],
        ["point-maze", "--out=s3://runs/team"],
        ["point-maze", "ray.shared_directory=true", "actors.count=40", "--scaling"],
        ["point-maze", "learners.device=cuda", f"--patch={ROOT}/k8s/patches/spot.yaml"],
    ],
)
def test_manifests_are_valid_and_their_pods_are_restricted(kube, dry_run, words):
    ray_job, files = dry_run(*words)
    kube.call("POST", f"{JOBS}?dryRun=All", ray_job)
    kube.call("POST", f"{CORE}/configmaps?dryRun=All", files)
    # The CRD checks a template's fields; only a pod is checked for sense and for security.
    quota = f"{CORE}/resourcequotas/farreach-gpus"
    kube.call("DELETE", quota, expect=(200, 404))  # it admits nothing until a controller counts
    for name, pod in templates(ray_job).items():
        pod["metadata"]["name"] = name
        kube.call("POST", f"{CORE}/pods?dryRun=All", pod)
        del pod["spec"]["containers"][0]["securityContext"]
        assert "PodSecurity" in kube.call("POST", f"{CORE}/pods", pod, expect=[403]).text


@pytest.mark.slow
def test_a_job_is_submitted_listed_stopped_and_submitted_again(kube, farreach, maze):
    words = [*SUBMIT, "name=life", f"task.maze={maze}", f"replay.redis_url=redis://:{PASSWORD}@db"]

    def state():
        return json.loads(farreach("jobs", "status", "life", "--kubernetes", "--json"))["state"]

    assert farreach(*words).split()[-4:] == ["life", "pending", "-", "/runs/life"]
    first, files = (
        kube.call("GET", f"{JOBS}/life"),
        kube.call("GET", f"{CORE}/configmaps/life-files"),
    )
    assert PASSWORD not in first.text + files.text
    assert files.json()["metadata"]["ownerReferences"][0]["uid"] == first.json()["metadata"]["uid"]

    operate(kube, "life", jobDeploymentStatus="Running", jobStatus="RUNNING")
    (listed,) = json.loads(farreach("jobs", "list", "--kubernetes", "--json"))
    assert (listed["name"], listed["state"]) == ("life", "running")
    assert "running already" in farreach(*words, status=2)

    farreach("jobs", "stop", "life", "--kubernetes")
    assert kube.call("GET", f"{JOBS}/life").json()["spec"]["suspend"]
    assert state() == "stopping"
    operate(kube, "life", jobDeploymentStatus="Suspended", jobStatus="")
    assert state() == "stopped"

    assert "another job" in farreach(*words, "--image=farreach:newer", status=2)
    assert state() == "stopped"

    with garbage_collector(kube, "life"):
        farreach(*words, "budget.updates=77")
    assert state() == "pending"
    second = kube.call("GET", f"{JOBS}/life").json()
    assert second["spec"]["entrypoint"] == first.json()["spec"]["entrypoint"]
    assert "updates: 77" in kube.call("GET", f"{CORE}/configmaps/life-files").text


def test_a_sweep_is_a_set_of_jobs_and_a_refused_one_leaves_none(kube, farreach, tmp_path):
    (patch := tmp_path / "patch.yaml").write_text("gpu: {spec: {nodeSelecter: {pool: big}}}")
    sweep = [*SUBMIT, "learners.device=cpu,cuda", "seed=1,2", "--json"]
    assert "nodeSelecter" in farreach(*sweep, "--patch", patch, status=2)
    assert kube.call("GET", JOBS).json()["items"] == []
    assert len({job["out"] for job in json.loads(farreach(*sweep))}) == 4
    assert len(kube.call("GET", JOBS).json()["items"]) == 4


def test_following_reports_how_a_job_ended(kube, farreach):
    farreach(*SUBMIT, "name=doomed")
    failure = {
        "jobDeploymentStatus": "Failed",
        "reason": "AppFailed",
        "message": "log\nfarreach: No room.",
    }
    Timer(0.5, operate, (kube, "doomed"), failure).start()
    printed = farreach("jobs", "status", "doomed", "--kubernetes", "--follow", status=1)
    assert "doomed failed: AppFailed: No room." in printed


@pytest.mark.slow
def test_logs_come_from_each_attempts_submitter(kube, farreach):
    logs = ["jobs", "logs", "talk", "--kubernetes"]
    farreach(*SUBMIT, "name=talk")
    assert "pending and has no log" in farreach(*logs, status=2)

    def attempt(name):
        start_pod(kube, "talk", "submitter", name, "Running")

    def retry():
        kube.call("DELETE", f"{CORE}/pods/first?gracePeriodSeconds=0")
        attempt("second")
        operate(kube, "talk", jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")

    with kubelet(kube, {"first": "η = 0.9\n", "second": "resumed\n"}):
        attempt("first")
        assert farreach(*logs) == "η = 0.9\n"
        Timer(2, retry).start()
        assert farreach(*logs, "--follow") == "η = 0.9\nresumed\n"


def test_each_refusal_has_its_own_message(kube, farreach, monkeypatch, tmp_path):
    def refusal(*words):
        return farreach("jobs", *words, "--kubernetes", status=2)

    assert "There is no job 'absent'" in refusal("stop", "absent")
    assert "cannot name a job" in refusal("logs", "a,b=c")
    assert "Kubernetes forbids this" in refusal("list", "--namespace=default")
    assert "--context" in refusal("list", "--context=absent")
    kube.call("POST", f"{CORE}/serviceaccounts", {"metadata": {"name": "leaver"}})
    lapsed = token_for(kube, "leaver")
    kube.call("DELETE", f"{CORE}/serviceaccounts/leaver")
    for kubeconfig, message in {
        kube.kubeconfig(lapsed): "the token has expired",
        kube.kubeconfig("any", f"https://127.0.0.1:{free_port()}"): "Cannot reach",
        tmp_path / "absent": "Cannot use your kubeconfig",
    }.items():
        monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
        assert message in refusal("list")


def test_the_accounts_reach_no_more_than_they_need(kube):
    submitter, pods = (token_for(kube, name) for name in ("farreach-submitter", "farreach-run"))
    kube.call("GET", f"{CORE}/secrets", token=submitter, expect=[403])
    kube.call("POST", f"{CORE}/pods/farreach-redis-0/exec", token=submitter, expect=[403])
    kube.call("GET", f"{CORE}/pods/farreach-results-0", token=submitter, expect=[404])
    kube.call("GET", JOBS, token=pods, expect=[403])


def test_following_goes_on_after_a_dropped_connection_and_repeats_nothing(kube, farreach):
    farreach(*SUBMIT, "name=flaky")
    start_pod(kube, "flaky", "submitter", "flaky", "Running")
    # By the third request, the kubelet has rotated the start away.
    answers = ["a\nb\nb\nc is cu", "a\nb\nb\nc is cut\nd\n", "d\ne\n"]

    def end():
        eventually(lambda: len(answers) == 1, 20)
        operate(kube, "flaky", jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")

    with kubelet(kube, {"flaky": answers}):
        Thread(target=end, daemon=True).start()
        shown = farreach("jobs", "logs", "flaky", "--kubernetes", "--follow")
    assert shown == "a\nb\nb\nc is cut\nd\ne\n"


def test_a_job_runs_until_it_has_ended_and_is_stopping_until_its_pods_are_gone(
    kube, farreach, status
):
    farreach(*SUBMIT, "name=ends,halts")
    states = []
    for run in ("PENDING", "RUNNING", "SUCCEEDED"):
        operate(kube, "ends", jobDeploymentStatus="Running", jobStatus=run)
        states.append(status("ends")["state"])
    assert states == ["pending", "running", "running"]

    start_pod(kube, "halts", "head", "halts-head", "Running")
    farreach("jobs", "stop", "halts", "--kubernetes")
    operate(kube, "halts", jobDeploymentStatus="Suspended")
    kube.call("DELETE", f"{CORE}/pods/halts-head")
    assert status("halts")["state"] == "stopping"
    kube.call("DELETE", f"{CORE}/pods/halts-head?gracePeriodSeconds=0")
    assert status("halts")["state"] == "stopped"


def test_a_pending_job_gives_the_quotas_or_the_schedulers_reason(kube, farreach, status):
    farreach(*SUBMIT, "name=waits,other")
    operate(kube, "waits", jobDeploymentStatus="Initializing", rayClusterName="waits-x")
    refusal = "exceeded quota: farreach-gpus, requested: requests.nvidia.com/gpu=1"
    event = {  # as raycluster_controller.go records it
        "metadata": {"name": "refused"},
        "involvedObject": {"kind": "RayCluster", "name": "waits-x", "namespace": "farreach"},
        "type": "Warning",
        "reason": "FailedToCreateWorkerPod",
        "message": refusal,
    }
    kube.call("POST", f"{CORE}/events", event)
    assert status("waits")["message"] == refusal
    assert status("other")["message"] == "Waiting for KubeRay's operator"
    start_pod(kube, "waits", "head", "waits-head")
    with scheduler(kube):
        eventually(lambda: status("waits")["message"] != refusal, 60)
    farreach("jobs", "list", "--kubernetes")
    assert "waits pending: waits-head: no nodes available" in farreach.stderr


def test_a_sweep_keeps_to_its_cap_and_goes_on_where_it_was_ended(kube, farreach, monkeypatch):
    def made():
        return {at["metadata"]["name"]: at for at in kube.call("GET", JOBS).json()["items"]}

    def interrupt(_):
        raise KeyboardInterrupt

    def end_one(_):
        live = [name for name, job in made().items() if "status" not in job]
        in_flight.append(len(live))
        operate(kube, live[0], jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")

    sweep, in_flight = [*SUBMIT, "seed=1,2,3,4", "--max-jobs=2"], []
    monkeypatch.setattr(kuberay, "time", SimpleNamespace(sleep=interrupt))
    farreach(*sweep, status=130)
    first = {job["metadata"]["uid"] for job in made().values()}
    assert len(first) == 2
    kuberay.time.sleep = end_one
    farreach(*sweep)
    assert in_flight == [2, 2]
    assert len(made()) == 4
    assert first < {job["metadata"]["uid"] for job in made().values()}
    assert {job["spec"]["preRunningDeadlineSeconds"] for job in made().values()} == {3600}


def test_a_job_in_kueues_queue_is_pending_and_stops_by_its_workload(kube, farreach, status):
    words = [*SUBMIT, "name=queued", "--queue=team"]
    assert "needs Kueue" in farreach(*words, status=2)
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "group": "kueue.x-k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "Workload", "plural": "workloads"},
        "versions": [{"name": "v1beta2", "served": True, "storage": True, "schema": schema}],
    }
    crd = {"metadata": {"name": "workloads.kueue.x-k8s.io"}, "spec": definition}
    kube.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
    workloads = "/apis/kueue.x-k8s.io/v1beta2/namespaces/farreach/workloads"
    eventually(lambda: "kueue" in kube.call("GET", "/apis").text and kube.call("GET", workloads))

    farreach(*words)
    job = kube.call("GET", f"{JOBS}/queued").json()
    assert job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "team"
    operate(kube, "queued", jobDeploymentStatus="Suspended")
    full = {"type": "QuotaReserved", "status": "False", "message": "insufficient unused quota"}
    workload = {
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "Workload",
        "metadata": {"name": "w", "labels": {"kueue.x-k8s.io/job-uid": job["metadata"]["uid"]}},
        "status": {"conditions": [full]},
    }
    kube.call("POST", workloads, workload)
    assert [status("queued")[key] for key in ("state", "message")] == ["pending", full["message"]]
    farreach("jobs", "stop", "queued", "--kubernetes")
    assert kube.call("GET", f"{workloads}/w").json()["spec"] == {"active": False}
    assert status("queued")["state"] == "stopped"


@pytest.mark.long
def test_a_ur5e_is_accepted_and_a_sweep_sends_its_meshes_once(kube, farreach):
    farreach("submit", "scene", *tiny.words(ur5e()), "seed=1,2", *SUBMIT[2:])
    jobs = kube.call("GET", JOBS).json()["items"]
    maps = {
        at["metadata"]["name"]: at for at in kube.call("GET", f"{CORE}/configmaps").json()["items"]
    }
    pieces = [each for name, each in maps.items() if name.startswith("farreach-piece-")]
    assert 4 < sum(len(base64.b64decode(at["binaryData"]["piece"])) for at in pieces) / 2**20 < 8
    for piece in pieces:
        owners = {owner["uid"] for owner in piece["metadata"]["ownerReferences"]}
        assert owners == {job["metadata"]["uid"] for job in jobs}
    head = start_pod(kube, jobs[0]["metadata"]["name"], "head", "robot")
    (volume,) = (each["projected"] for each in head["spec"]["volumes"] if each["name"] == "files")
    assert len(volume["sources"]) == 1 + len(pieces)
    assert {each["configMap"]["name"] for each in volume["sources"]} <= maps.keys()


def start_stateful(kube, name, **status):
    found = kube.call("GET", f"/apis/apps/v1/namespaces/farreach/statefulsets/{name}").json()
    pod = found["spec"]["template"]
    pod["metadata"]["name"] = f"{name}-0"
    pod["spec"].setdefault("volumes", [{"name": "data", "emptyDir": {}}])
    kube.call("POST", f"{CORE}/pods", pod)
    kube.call("PATCH", f"{CORE}/pods/{name}-0/status", {"status": {"phase": "Running", **status}})
    return pod["spec"]["containers"][0]


def test_a_volume_that_a_run_could_not_write_to_is_refused_at_once(kube, farreach, monkeypatch):
    monkeypatch.setattr(kuberay, "PROBE_SECONDS", 0)
    state = {"name": "results", "state": {"running": {}}, "started": False}
    container = start_stateful(kube, "farreach-results", containerStatuses=[state])
    assert "chown 1000:1000" in farreach(*SUBMIT, status=2)
    assert kube.call("GET", JOBS).json()["items"] == []
    farreach(*SUBMIT, "name=elsewhere", "--claim=another")
    passed = {"status": {"containerStatuses": [state | {"started": True}]}}
    kube.call("PATCH", f"{CORE}/pods/farreach-results-0/status", passed)
    farreach(*SUBMIT)

    probe = container["startupProbe"]["exec"]["command"]
    user = {"user": 1000} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as volume:
        for mode, writable in ((0o555, False), (0o777, True)):
            Path(volume).chmod(mode)
            assert (subprocess.run(probe, cwd=volume, **user).returncode == 0) == writable
        assert not list(Path(volume).iterdir())


def test_a_drain_does_not_evict_a_redis_that_works(kube):
    ready = [{"type": "Ready", "status": "True"}]
    start_stateful(kube, "farreach-redis", conditions=ready)
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": "farreach-redis-0"},
    }
    answer = kube.call("POST", f"{CORE}/pods/farreach-redis-0/eviction", eviction, expect=[429])
    assert "disruption budget" in answer.text


def test_the_loss_of_the_heads_node_fails_the_submitter_before_kuberay_gives_up(kube, farreach):
    farreach(*SUBMIT, "name=lost")
    head, submitter = (start_pod(kube, "lost", at, at)["spec"] for at in ("head", "submitter"))
    # As the server stores them: it adds 300 s for a taint that a pod does not name.
    assert [each["tolerationSeconds"] for each in head["tolerations"]] == [30, 30]
    probe = submitter["containers"][0]["livenessProbe"]
    assert 3 * probe["periodSeconds"] * (probe["failureThreshold"] + 1) + 10 + 20 < 300  # back-offs
    for address, alive in (
        (kube.url.removeprefix("https://"), True),
        (f"127.0.0.1:{free_port()}", False),
    ):
        command = [sys.executable, *probe["exec"]["command"][1:]]
        done = subprocess.run(command, env={"RAY_DASHBOARD_ADDRESS": address}, capture_output=True)
        assert (done.returncode == 0) == alive


def test_in_a_pod_without_a_kubeconfig_its_service_account_is_used(
    kube, farreach, monkeypatch, tmp_path
):
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", kube.url.rpartition(":")[2])
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(kube.certificate))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    assert "with its token mounted" in farreach(*SUBMIT, status=2)
    (tmp_path / "token").write_text(token_for(kube, "farreach-submitter"))
    farreach(*SUBMIT, "name=inside")
    kube.call("GET", f"{JOBS}/inside")


def test_the_documented_labels_let_an_operator_and_a_prometheus_elsewhere_in(server):
    policy = "/apis/networking.k8s.io/v1/namespaces/farreach/networkpolicies/farreach-ray"
    page = (ROOT / "docs/how-to/kubernetes.md").read_text()
    labels = re.findall(r"kubectl label namespace \S+ (\S+)=(\S+)", page)
    ports = [
        rule["ports"][0]["port"]
        for key, value in labels
        for rule in server.call("GET", policy).json()["spec"]["ingress"]
        if {"namespaceSelector": {"matchLabels": {key: value}}} in rule["from"]
    ]
    assert ports == ["dashboard", "farreach"]
