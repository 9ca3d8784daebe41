"""Against a real API server. The tests play the operator, and farreach has its least rights."""

import json
import os
import subprocess
from contextlib import contextmanager
from threading import Thread, Timer

import pytest
import yaml

from farreach.deploy.runtimes.private_ray import free_port
from tests.deploy.jobs.kube import api_server, kubelet
from tests.deploy.jobs.servers import ROOT, eventually, program
from tests.deploy.jobs.test_submit import PASSWORD, templates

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
def kube(bare):
    """The same, with KubeRay's CRD and no job."""
    crd = os.environ.get("FARREACH_RAYJOB_CRD") or pytest.skip(
        "set FARREACH_RAYJOB_CRD to the path of KubeRay's ray.io_rayjobs.yaml"
    )
    if not bare.call("GET", JOBS, expect=None).ok:
        bare.kubectl("apply", "--server-side", "-f", crd)
    eventually(lambda: bare.call("DELETE", JOBS, expect=None).ok)
    return bare


def operate(kube, name, **status):
    kube.call("PATCH", f"{JOBS}/{name}/status", {"status": status})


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


@pytest.mark.parametrize("overlay", ["cpu", "gpu"])
def test_the_overlays_are_valid_and_their_pods_are_restricted(server, overlay):
    # As new objects, since some of the fields that an overlay sets cannot be changed.
    objects = built_in(overlay)
    for item in objects:
        item["metadata"]["name"] += "-trial"
    flags = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"]
    made = server.kubectl("create", *flags, "-f-", stdin=yaml.dump_all(objects))
    assert len(made.stdout.splitlines()) == len(objects) == 14


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        ["reach"],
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
    pod = kube.call("GET", f"{JOBS}/talk").json()["spec"]["submitterPodTemplate"]
    pod["spec"]["nodeName"] = "test"

    def attempt(name):
        pod["metadata"]["name"] = name
        kube.call("POST", f"{CORE}/pods", pod)
        kube.call("PATCH", f"{CORE}/pods/{name}/status", {"status": {"phase": "Running"}})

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
