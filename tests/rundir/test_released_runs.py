"""Run directories that releases wrote must open whole, for good.

Each archive in `released/` holds tiny runs, and in each an `expected.npz` with what its policy did.
Logs have format 1 in `0.1.0` and 2 in `0.1.0-more`. So that the latter is small, its larger weights
were rounded to powers of two before its policies were asked, and most of Adam's moments are zero.
Those of `0.1.0-moments` are whole. `resumed.npz` has, for every run, up to 32 entries of each
tensor that changed when the release itself resumed it for three updates.
"""

import functools
import io
import json
import lzma
import tarfile
from pathlib import Path

import numpy as np
import pytest
import redis
import safetensors.numpy

import farreach
from farreach.config.load import load_experiment
from farreach.core.staging import Stage
from farreach.deploy.training.plan import make_plan
from farreach.learners.cqm import method as cqm
from farreach.reporting import comparing
from farreach.rundir.checkpoints import require_newest, save
from farreach.rundir.migration import from_format_1
from tests.command_line import command

RELEASED = Path(__file__).parents[1] / "released"
RUNS = {
    "0.1.0": ("cqm-finished", "sac-stopped", "pa-sf-stopped"),
    "0.1.0-more": (
        *("cqm-ant", "cqm-grid", "cqm-outside", "cqm-support-offline"),
        *("cqm-subgoals", "cqm-subgoals-pictures-discrete"),
        *("pa-cqm", "pa-cqm-curved-scene", "pa-cqm-objects-neither"),
        *("cmd1", "crl", "crl-mlp-grid", "qrl", "qrl-grid", "sac-grid", "sac-plain"),
        *("random", "tabular", "tabular-relaxed"),
        *("pa-sf-no-alignment-loss", "pa-sf-no-diff", "pa-sf-unaligned"),
        *("dbc", "misa", "skew-fit", "skew-fit-rad"),
    ),
    "0.1.0-moments": (
        *("greedy", "heading", "subgoal", "subgoal-pictures-discrete", "pa-cqm"),
        *("sac", "sac-grid", "crl", "qrl"),
    ),
}


@pytest.fixture(autouse=True)
def trusted(monkeypatch):
    """Some hold a method or an environment, and were not trained here."""
    monkeypatch.setenv("FARREACH_TRUST_CODE", "1")


@functools.cache
def contents(release):
    return lzma.decompress((RELEASED / f"{release}.tar.xz").read_bytes())


def unpack(release, name, folder):
    with tarfile.open(fileobj=io.BytesIO(contents(release))) as archive:
        members = [member for member in archive if member.name.split("/")[0] == name]
        archive.extractall(folder, members, filter="data")
    return folder / name


def resumed_by_the_release(release, name, run):
    """Its tensors, with NaN where no entry was kept."""
    stored = safetensors.numpy.load_file(max(run.path.glob("checkpoints/*.safetensors")))
    tensors = {
        key.removeprefix("method."): np.full(values.shape, np.nan)
        for key, values in stored.items()
        if key.startswith("method.")
    }
    for tensor, index, value in np.load(RELEASED / "resumed.npz")[f"{release}/{name}"]:
        tensors[tensor.decode()].flat[index] = value
    migrated = from_format_1(tensors).items()
    return {key: at for key, at in migrated if "optimiser." not in key and np.isfinite(at).any()}


def resume(run, updates):
    """With the partners that the release gave the spread loss of a goal-space distance."""
    with pytest.MonkeyPatch.context() as patch:
        if load_experiment(run.config_path).controller in ("heading", "subgoal"):
            patch.setattr(cqm, "PARTNERS", range(-4, 0))
        return farreach.resume(run, {"budget.updates": updates})


def strays(before, after, expected):
    """The tensors whose change differs from the release's by more than a twentieth.

    Biases are left out: some cancel in every loss, and Adam then follows their rounding errors.
    """

    def length(name, values):
        return np.sqrt(np.nansum((values[name] - expected[name]) ** 2))

    weights = (name for name in expected if not name.endswith(".bias"))
    return [name for name in weights if length(name, after) > 0.05 * length(name, before) + 1e-6]


@pytest.mark.slow
@pytest.mark.parametrize(("release", "name"), [(at, name) for at in RUNS for name in RUNS[at]])
def test_its_policy_acts_as_it_did_and_it_trains_on_from_its_replay(
    release, name, tmp_path, request
):
    if release != "0.1.0":
        request.getfixturevalue("no_report")
    run = farreach.Run(unpack(release, name, tmp_path))
    policy, expected = farreach.load(run), np.load(run.path / "expected.npz")
    pair = expected["observation"], expected["goal"]
    assert policy.act(*pair) == pytest.approx(expected["action"], abs=1e-4)
    assert policy.distance(*pair) == pytest.approx(expected["distance"], rel=1e-3, abs=1e-5)

    before, start = run.metrics, require_newest(run.path)
    weights, updates = resumed_by_the_release(release, name, run), before[-1]["updates"] + 3
    assert resume(run, updates).evaluation["updates"] == updates
    assert run.metrics[: len(before)] == before
    assert run.metrics[len(before)]["env_steps"] == start.tally["env_steps"]
    astray = strays(start.learner.tensors, require_newest(run.path).learner.tensors, weights)
    # From moments of zero, Adam follows the sign of a tiny gradient, which differs by processor.
    assert len(astray) <= (len(weights) // 4 if release == "0.1.0-more" else 0), astray


@pytest.mark.slow
@pytest.mark.parametrize("scrambled", [False, True])
def test_scrambled_moments_would_be_noticed(scrambled, tmp_path, no_report):
    run = farreach.Run(unpack("0.1.0-moments", "heading", tmp_path))
    start, weights = (
        require_newest(run.path),
        resumed_by_the_release("0.1.0-moments", "heading", run),
    )
    moments = start.learner.tensors["optimiser.mean"]
    moments[:] = np.roll(moments, int(scrambled))
    save(start, run.path, Stage(run.path), keep=2)
    resume(run, start.learner.updates + 3)
    after = require_newest(run.path).learner.tensors
    assert bool(strays(start.learner.tensors, after, weights)) == scrambled


@pytest.mark.parametrize(("release", "name"), [(at, name) for at in RUNS for name in RUNS[at]])
def test_its_config_is_valid_input_and_a_new_seed_is_the_same_experiment(release, name, tmp_path):
    old, new = farreach.Run(unpack(release, name, tmp_path)), tmp_path / "new"
    experiment = make_plan(load_experiment(old.config_path, {"seed": 9})).experiment
    for file, content in experiment.files().items():
        (new / file).parent.mkdir(parents=True, exist_ok=True)
        (new / file).write_bytes(content)
    first, second = (comparing.result_of(run, {"seed": 0}) for run in (old, farreach.Run(new)))
    assert first.settings == second.settings


@pytest.mark.parametrize("named", [".", "checkpoints/*.safetensors"], ids=["run", "checkpoint"])
def test_its_weights_are_read_with_the_keys_that_they_had(named, tmp_path):
    def planned(name, key, others):
        run = unpack("0.1.0-moments", name, tmp_path)
        weights = run if named == "." else max(run.glob(named))
        return make_plan(load_experiment(run / "config.yaml", {key: str(weights)} | others))

    assert planned("heading", "agent.controller_from", {}).recipe.start
    with pytest.raises(farreach.InputError, match=r"agent\.redraw is true.* have false built in"):
        planned("pa-cqm", "init_from", {"agent.redraw": True})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["greedy", "heading", "subgoal"])
def test_it_keeps_the_controller_that_it_had(name, tmp_path, no_report):
    run = farreach.Run(unpack("0.1.0-moments", name, tmp_path))
    with pytest.raises(farreach.InputError, match=r"agent\.controller"):
        farreach.resume(run, {"agent.controller": "heading" if name == "subgoal" else "subgoal"})
    for updates in (13, 14):  # the second finds the config that the first rewrote
        resumed = farreach.resume(run, {"budget.updates": updates, "agent.controller": "auto"})
        assert resumed.evaluation["controller"] == name
    assert farreach.export(run, tmp_path / "policy.onnx").stat().st_size > 1000


@pytest.mark.slow
def test_a_finished_run_is_reported_and_compared(tmp_path, finished_run):
    run = unpack("0.1.0", "cqm-finished", tmp_path)
    assert "cqm" in farreach.report(run).read_text()
    assert "cqm" in farreach.report(run, finished_run, out=tmp_path / "both.html").read_text()


@pytest.mark.slow
def test_it_pools_with_a_new_seed_and_the_page_says_that_its_code_is_unknown(tmp_path, no_report):
    old = unpack("0.1.0", "cqm-finished", tmp_path)
    new = farreach.train(old / "config.yaml", {"seed": 9}, out=tmp_path / "new").path
    page, (pool,) = comparing.compare([old, new])
    assert pool.seeds == [0, 9]
    (notice,) = page.notices
    assert ("no digest of its code" in notice, notice.endswith(f": {old}.")) == (True, True)

    # As the release left a run that it had trained further.
    (old / "earlier").mkdir()
    (old / "earlier/30-evaluation.json").touch()
    pools = comparing.compare([old, new])[1]
    assert pools[0].differences == {"budget.updates before": "30 until update 30"}


@pytest.mark.slow
def test_its_result_keeps_its_weights_when_it_is_trained_further(tmp_path, no_report):
    run = unpack("0.1.0", "cqm-finished", tmp_path)
    result, expected = farreach.Run(run).evaluation, np.load(run / "expected.npz")
    farreach.resume(run, {"budget.updates": 50})
    distances = farreach.load(run / "earlier/40").distance(
        expected["observation"], expected["goal"]
    )
    assert distances == pytest.approx(expected["distance"], rel=1e-3)
    assert farreach.Run(run / "earlier/40").evaluation == result


def test_a_sweep_finds_its_cells_finished_and_they_are_compared(tmp_path, monkeypatch):
    monkeypatch.delenv("FARREACH_TRUST_CODE")
    sweep = unpack("0.1.0-more", "sweep", tmp_path)
    before = {path: path.stat().st_mtime_ns for path in sweep.glob("seed-*/**/*")}
    status, out, err = command("sweep", sweep / "experiment.yaml", "seed=0,1", "--out", sweep)
    assert (status, out.count("finished"), "no digest of its code" in err) == (0, 2, True)
    assert {path: path.stat().st_mtime_ns for path in sweep.glob("seed-*/**/*")} == before
    assert "sac" in farreach.report(sweep).read_text()


@pytest.mark.slow
def test_a_log_in_redis_opens_under_the_keys_of_the_first_release(tmp_path, start_redis):
    run, url = farreach.Run(unpack("0.1.0", "sac-stopped", tmp_path)), start_redis().url
    prefix = f"farreach:{{{json.loads((run.path / 'run.json').read_text())['id']}}}"
    with redis.Redis.from_url(url) as server:
        server.hset(f"{prefix}:owners", mapping={"generation": 1, "driver": "x", "trimmed": -1})
        for path in (run.path / "log").glob("*.npz"):
            server.hset(f"{prefix}:records", path.stem, path.read_bytes())
            path.unlink()
    assert farreach.resume(run, {"replay.redis_url": url}).evaluation["updates"] == 40
