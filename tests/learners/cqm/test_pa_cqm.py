"""`pa-cqm` with real actors and replay, in a corridor small enough to learn in seconds."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

import farreach
from farreach.actors.actor import Actor
from farreach.config.load import load_experiment
from farreach.core.errors import InputError
from farreach.core.rollout import Grant
from farreach.core.task import TaskSpec
from farreach.deploy.training.plan import make_plan
from farreach.learners.base.group import Group
from farreach.learners.base.learner import Learner
from farreach.learners.losses import keypoint as keypoint_losses
from farreach.methods import PACQM, PACQMConfig
from farreach.trained.evaluator import Evaluator
from tests.rollouts import replay_of
from tests.tiny import VISUAL_MAZE

ARMS = ["reach", "door", "push", "pickup"]


def experiment(**keys):
    settings = {key.replace("__", "."): value for key, value in keys.items()}
    return load_experiment("visual-maze", VISUAL_MAZE | settings)


def learner_with_replay(folder, chosen, episodes=2):
    plan, task = make_plan(chosen), chosen.build_task()
    policy = chosen.method.build_policy(chosen.config.agent, task.spec)
    with closing(Actor(task, policy, plan.collection, episodes, seed=0)) as actor:
        rollout, _ = actor.collect(Grant(0, tuple(range(plan.views))))
    return Learner(plan.recipe), replay_of(folder, [rollout], spec=task.spec)


@pytest.mark.slow
def test_it_learns_to_reach_pictures_in_domains_that_it_never_saw(tmp_path):
    (tmp_path / "corridor.txt").write_text(".....")
    chosen = experiment(
        task__maze=str(tmp_path / "corridor.txt"),
        task__train_radius=2,
        agent__encoder_updates=350,
        agent__control_updates=150,
        agent__encoder_batch_size=6,
        agent__encoder_learning_rate=0.02,
        agent__camera_shift=0,
        agent__batch_size=64,
        budget__updates=500,
        learners__block=50,
        evaluation__episodes=8,
    )
    learner, replay = learner_with_replay(tmp_path, chosen, episodes=60)
    with closing(Evaluator(chosen)) as evaluator:
        result = evaluator.evaluate(learner.train(500, replay).snapshot.weights, final=True)
    far = [bin for bin in result["bins"] if bin["split"] == "validation"][-1]
    assert far["success"] > 0.6 > 0.3 > result["random_bins"][-1]["success"]


@pytest.mark.parametrize(("alignment", "quasimetric"), [(True, False), (False, True)])
def test_each_switch_leaves_out_what_it_names(tmp_path, alignment, quasimetric):
    chosen = experiment(agent__alignment=alignment, agent__quasimetric=quasimetric)
    learner, replay = learner_with_replay(tmp_path, chosen)
    losses = learner.train(8, replay).losses
    assert (make_plan(chosen).views, "spread" in losses) == (3 if alignment else 1, quasimetric)
    assert ("critic" in losses) != quasimetric


def test_the_policys_encoder_changes_exactly_when_the_latents_version_does(tmp_path):
    learner, replay = learner_with_replay(tmp_path, experiment(budget__updates=20))
    picture = np.random.default_rng(0).integers(
        256, size=(1, *learner.method.spec.observation_shape)
    )
    latents, names = {}, ""
    for update in range(20):
        phase = learner.method.phase(update)
        names += phase.name[0]
        latent = learner.method.policy.embed(picture)
        if phase.encoder_version:
            assert np.array_equal(latents.setdefault(phase.encoder_version, latent), latent)
        learner.train(update + 1, replay)
    assert names == "seeectttteeeetttttee"
    assert list(latents) == [1, 2]
    assert not np.array_equal(latents[1], latents[2])
    assert np.array_equal(learner.method.policy.embed(picture), latents[2]), "it keeps its encoder"


def test_a_resumed_learner_goes_on_as_if_it_had_not_stopped(tmp_path):
    chosen = experiment()
    whole, replay = learner_with_replay(tmp_path, chosen)
    whole.train(4, replay)
    resumed = Learner(make_plan(chosen).recipe, whole.state(), incarnation=1)
    ends = [learner.train(18, replay).snapshot.weights for learner in (whole, resumed)]
    assert all(np.array_equal(ends[0][name], ends[1][name]) for name in ends[0])


def test_a_jump_of_the_latent_is_not_taken_for_a_step():
    method = make_plan(experiment()).recipe.build(Group(), torch.Generator())
    here = torch.zeros(4, 2)
    there = torch.tensor([[1.0, 1], [1, -1], [-1, 1], [50, 0]])
    method.phase(4).update({"steps": {"observation": here, "next_observation": there}})
    assert method.on_latents.policy.quasimetric.features.typical_step.tolist() == pytest.approx(
        [0.75**0.5] * 2
    )


def test_near_its_goal_the_agent_slows_down_and_far_from_it_cqm_acts():
    chosen = experiment()
    policy = chosen.method.build_policy(chosen.config.agent, chosen.build_task().spec)
    latents = torch.tensor([[0.0, 0], [0.5, -0.1], [0.5, 9]])
    codes = torch.cat([latents, policy.on_latents.encode(latents)], dim=1)
    at, near, far = policy.act(codes[:1].expand(3, -1), codes).tolist()
    assert (at, near, np.abs(far).tolist()) == ([0, 0], pytest.approx([0.35, -0.07]), [1, 1])


@pytest.mark.slow
def test_of_a_goals_picture_only_the_object_counts(tmp_path):
    keys = {"method": "pa-cqm", "agent.encoder_updates": 3, "agent.control_updates": 3}
    chosen = load_experiment("push", keys | {"agent.batch_size": 16, "budget.updates": 6})
    learner, replay = learner_with_replay(tmp_path, chosen)
    policy = learner.method.policy
    assert not policy.sighted
    assert {"object", "critic", "spread"} <= learner.train(6, replay).losses.keys()
    assert policy.sighted
    policy.encoder = torch.nn.Identity()
    here = policy.encode(torch.zeros(3, 4))
    goals = torch.tensor([[0.0, 0, 3, 1], [5, -5, 3, 1], [0, 0, -3, 1]])
    first, body_elsewhere, object_elsewhere = policy.act(here, policy.encode_goal(goals)).tolist()
    assert first == pytest.approx(body_elsewhere)
    assert first != pytest.approx(object_elsewhere)


@pytest.mark.parametrize("in_sight", [0.0, 1.0])
def test_an_object_that_is_hidden_has_not_moved_and_is_at_no_goal(in_sight):
    keys = {"method": "pa-cqm", "agent.encoder_updates": 2, "agent.batch_size": 16}
    method = make_plan(load_experiment("push-far", keys)).recipe.build(Group(), torch.Generator())
    here = torch.rand(128, 7, generator=torch.Generator().manual_seed(0))
    here[:, 2] = 1
    there = here + torch.tensor([0, 0, in_sight - 1, 0, 0, 2, 0])
    steps = {"observation": here, "achieved": here, "action": here[:, :2]}
    steps |= dict.fromkeys(("next_observation", "next_achieved", "future_achieved"), there)
    steps |= {"desired": there, "terminated": torch.zeros(128, dtype=torch.bool)}
    missed = []
    trainer = method.on_latents.controller_trainer.low_level
    trainer.update = lambda turn: missed.append(turn.missed.mean().item()) or {}
    method.phase(2).update({"steps": steps})
    assert method.phase(3).update({"steps": steps})["moved"] == in_sight
    assert set(missed) == {2 * (1 - in_sight)}


def test_repainting_keeps_what_all_domains_share_and_recolours_the_rest():
    pictures = torch.rand(40, 3, 2, 4, 4, 3, generator=torch.Generator().manual_seed(0)) - 0.5
    pictures[:, :, :, 0] = pictures[:, :1, :, 0]
    pair = keypoint_losses.repainted_pair(pictures, torch.Generator().manual_seed(0))
    assert torch.equal(pair[:, :, :, 0], pictures[:, 0, :, 0].expand(2, -1, -1, -1, -1))
    untouched = (pair[:, :, None] == pictures).flatten(3).all(dim=3).any(dim=2)
    assert 0.3 < untouched.float().mean() < 0.7


def test_motion_that_one_domain_alone_shows_is_ignored():
    pictures = torch.zeros(1, 3, 2, 8, 24, 3)
    pictures[:, :, 1, 0, 0], pictures[:, 0, 1, 0, -1] = 0.5, 0.5
    assert keypoint_losses.shared_motion(pictures).nonzero().tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("preset", "keys", "remedy"),
    [
        ("point-maze", {}, "method=cqm"),
        ("reach", {"task.train_domains": ["sky"]}, "agent.alignment=false"),
        ("reach", {"agent.latent_size": 2}, "at least the action's 3"),
        ("visual-maze", {"agent.latent_size": 5}, "twice agent.keypoints"),
    ],
)
def test_what_it_cannot_learn_is_refused_with_a_remedy(preset, keys, remedy):
    with pytest.raises(InputError, match=remedy):
        make_plan(load_experiment(preset, {"method": "pa-cqm"} | keys))


def test_it_takes_continuous_actions_of_any_size():
    spec = TaskSpec((24, 24, 3), None, pixels=True, action_size=14, episode_steps=9, domains=2)
    config = PACQMConfig(latent_size=14, keypoints=7, curved=True)
    with pytest.raises(InputError, match="continuous actions"):
        PACQM.build_policy(config, replace(spec, action_size=4, discrete=True))
    picture = np.zeros((1, *spec.observation_shape), np.uint8)
    for quasimetric in (True, False):
        policy = PACQM.build_policy(replace(config, quasimetric=quasimetric), spec)
        assert policy.towards(picture)(picture).shape == (1, 14)


@pytest.mark.parametrize("preset", ARMS)
def test_it_ends_on_a_whole_round_and_only_objects_get_more_steps_than_pa_sf(preset):
    theirs = load_experiment(preset).config
    ours = load_experiment(preset, {"method": "pa-cqm"}).config
    steps = [b.warmup_steps + b.updates * b.steps_per_update for b in (ours.budget, theirs.budget)]
    assert steps[0] <= steps[1] or ours.agent.controller == "actor"
    assert ours.task == theirs.task
    assert ours.budget.updates % (ours.agent.encoder_updates + ours.agent.control_updates) == 0


@pytest.mark.slow
def test_the_report_shows_domains_latents_distances_paths_and_films(tmp_path):
    page = farreach.train("visual-maze", VISUAL_MAZE, out=tmp_path / "run").report_path.read_text()
    for title in ("The domains", "The latent space", "The distance to one goal", "Far episodes"):
        assert title in page
    assert "only pictures of autumn (validation)" in page
    assert "autumn: ends" in page
    assert "trained in 3 domains" in page
    assert page.count('"What the encoder looks at in ') == 3 + 4 + 3  # the last are the worst
    assert "Success at 4-8 m, validation" in page
