import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import farreach
from farreach.core.errors import InputError
from farreach.learners.base.agent import Agent
from farreach.trained.exporting import to_onnx
from farreach.trained.loading import TrainedPolicy
from tests.agents import BODY, CASES, CHOICES, SMALL, inputs, shaken
from tests.command_line import command

onnxruntime = pytest.importorskip("onnxruntime", reason="pip install '.[onnx]'")

EXAMPLE = Path(__file__).parents[2] / "examples" / "run_onnx.py"


def contract_of(session):
    return json.loads(session.get_modelmeta().custom_metadata_map["farreach"])


def assert_equal_to_torch(session, agent):
    spec, contract = agent.spec, contract_of(session)
    described = contract["inputs"] | contract["outputs"]
    ends = session.get_inputs() + session.get_outputs()
    assert {end.name: end.shape for end in ends} == {k: v["shape"] for k, v in described.items()}
    for batch in (1, 70):
        given = inputs(spec, batch)
        got = dict(zip(contract["outputs"], session.run(None, given), strict=True))
        assert all(each.dtype == described[name]["dtype"] for name, each in (given | got).items())
        policy = TrainedPolicy(agent, spec)
        distances = policy.distance(*given.values())
        # They are differences of embeddings, whose last bit is worth 1e-5 at a size of 100.
        rounding = 3e-4 + 1e-6 * float(abs(distances).max())
        assert got["distance"] == pytest.approx(distances, 1e-4, rounding)
        low, high = (np.array(described["action"][end]) for end in ("low", "high"))
        assert ((low <= got["action"]) & (got["action"] <= high)).all()
        if spec.discrete:
            assert got["probabilities"].sum(axis=1) == pytest.approx(1, abs=1e-5)
            noise = np.random.default_rng(1).gumbel(size=got["probabilities"].shape)
            drawn = agent.towards(given["goal"], np.random.default_rng(1))(given["observation"])
            assert ((np.log(got["probabilities"] + 1e-38) + noise).argmax(axis=1) == drawn).all()
        else:
            assert got["action"] == pytest.approx(policy.act(*given.values()), abs=1e-4)


@pytest.mark.long
@pytest.mark.parametrize("case", CASES)
def test_onnx_runtime_equals_torch_at_any_batch_size_and_keeps_the_contract(case):
    agent = shaken(*CASES[case])
    content = to_onnx(agent, CASES[case][0], 0)
    assert b".py" not in content
    assert_equal_to_torch(onnxruntime.InferenceSession(content), agent)


@pytest.mark.slow
def test_a_discrete_action_is_drawn_as_in_evaluation_and_repeats_by_its_seed(tmp_path):
    agent, file = shaken("cmd1", CHOICES, SMALL), tmp_path / "policy.onnx"
    file.write_bytes(to_onnx(agent, "cmd1", 0))
    given = {name: rows.repeat(20_000, axis=0) for name, rows in inputs(CHOICES, 1).items()}
    session = onnxruntime.InferenceSession(file)
    first, second = (session.run(["action"], given)[0] for _ in range(2))
    evaluated = TrainedPolicy(agent, CHOICES).act(*given.values())
    shares = [np.bincount(actions + 1, minlength=3) / 20_000 for actions in (first, evaluated)]
    assert shares[1].max() < 0.9
    assert shares[0] == pytest.approx(shares[1], abs=0.03)
    assert (first != second).any()
    example = runpy.run_path(str(EXAMPLE))["Policy"]
    draws = [example(file, seed)(*given.values())[0].tolist() for seed in (1, 1, 2)]
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.slow
def test_the_command_writes_one_file_that_the_example_drives_without_torch(finished_run, tmp_path):
    file = tmp_path / "new folder" / "policy.onnx"
    assert command("export", finished_run.path, "--out", file) == (0, f"{file}\n", "")
    assert list(file.parent.iterdir()) == [file]
    example = runpy.run_path(str(EXAMPLE))["Policy"](file)
    assert (example.contract["method"], example.contract["updates"]) == ("cqm", 40)
    places, goals = np.random.default_rng(0).uniform(1, 4, (2, 20, 2))
    policy = farreach.load(finished_run)
    actions, distances = example(places, goals)
    assert (actions == policy.act(places, goals)).all()
    assert distances == pytest.approx(policy.distance(places, goals), 1e-4, 1e-4)
    words = [sys.executable, "-X", "importtime", EXAMPLE, file, "[1, 1]", "[3, 1]"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert f"action {policy.act([1, 1], [3, 1])}" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"onnxruntime", "torch", "farreach"} == {"onnxruntime"}


class Own(Agent):
    def encode(self, observations):
        return observations[:, :2]

    def act(self, codes, goal_codes):
        return (goal_codes - codes).tanh()

    def gap(self, codes, goal_codes):
        return (goal_codes - codes).abs().sum(dim=1)

    def explore(self, goal_codes, rng):
        raise NotImplementedError


class Branching(Own):
    def act(self, codes, goal_codes):
        return codes if codes.sum() > 0 else goal_codes


class Counting(Own):
    def gap(self, codes, goal_codes):
        return torch.ones(len(codes))


class Chunking(Own):
    def act(self, codes, goal_codes):
        return codes if codes.shape[0] > 32 else goal_codes


class Leaving(Own):
    def act(self, codes, goal_codes):
        return torch.from_numpy(np.tanh(codes.numpy()))


@pytest.mark.slow
def test_an_agent_of_a_users_own_is_exported():
    content = to_onnx(Own(BODY), "inputs/mine.py:Mine", 3)
    assert b".py" not in content
    session = onnxruntime.InferenceSession(content)
    assert contract_of(session)["method"] == "Mine"
    assert_equal_to_torch(session, Own(BODY))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Branching(BODY), r"test_export.py, line \d+.*no branch"),
        (Counting(BODY), "depends on the size of the batch"),
        (Chunking(BODY), "depends on the size of the batch"),
        (Leaving(BODY), r"test_export.py, line \d+.*numpy"),
        (Own(CHOICES), "Give its Agent `logits"),
    ],
)
def test_an_agent_that_cannot_be_exported_says_why(agent, message, capfd):
    with pytest.raises(InputError, match=f"^Mine cannot be exported: .*{message}"):
        to_onnx(agent, "inputs/mine.py:Mine", 0)
    assert capfd.readouterr() == ("", "")


def test_the_random_policy_is_not_exported():
    with pytest.raises(InputError, match=r"random cannot be exported.*a method that learns"):
        to_onnx(shaken("random", BODY, {}), "random", 0)


def test_a_wrong_suffix_and_a_missing_extra_are_named(finished_run, tmp_path, monkeypatch):
    status, _, said = command("export", finished_run.path, "--out", tmp_path / "policy.pt")
    assert (status, "must end in .onnx" in said) == (2, True)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match="pip install onnx`"):
        farreach.export(finished_run, tmp_path / "policy.onnx")
