"""Skew-Fit with RAD, MISA and DBC."""

import math
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
import torch

from farreach.learners.base.learner import Learner, Recipe
from farreach.learners.encoders import vae
from farreach.learners.networks.perceptrons import Perceptrons
from farreach.learners.skew_fit.dbc import bisimulation_loss
from farreach.learners.skew_fit.misa import adversarial_losses
from farreach.learners.skew_fit.rad import cut_out, recolour, translate
from farreach.registry import METHODS
from tests.rollouts import labelled, replay_of
from tests.spot import CONFIG, SPEC, batches_for, build, share_of_idle_error, train

NAMES = ["skew-fit-rad", "misa", "dbc"]
PICTURES = torch.from_numpy(np.random.default_rng(0).integers(256, size=(2, 4, 6, 3), dtype="u1"))


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_every_baseline_learns_to_reach_a_picture(name):
    assert share_of_idle_error(train(build(name, replace(CONFIG, shift=1)), 200)) < 0.5


@pytest.mark.parametrize("name", NAMES)
def test_a_resumed_baseline_goes_on_as_if_it_had_not_stopped(name, tmp_path):
    rng, rollout = np.random.default_rng(0), labelled(0, [12], domains=(0, 1))
    seen = rng.integers(256, size=(2, 13, *SPEC.observation_shape), dtype="u1")
    pictured = {"observation": seen, "achieved": None, "desired": seen[:, :1]}
    rollout = replace(rollout, state=rollout.achieved, **pictured)
    replay = replay_of(tmp_path, [rollout], capacity=30, spec=SPEC)
    config = replace(CONFIG, early_vae_updates=2, vae_updates=2, control_updates=1)
    recipe = Recipe(METHODS[name].load(), config, SPEC, seed=0, updates=6, block=1)
    unbroken = Learner(recipe)
    unbroken.train(4, replay)
    resumed = Learner(recipe, unbroken.state(), incarnation=1)
    assert [each.train(6, replay).updates for each in (unbroken, resumed)] == [6, 6]
    np.testing.assert_equal(resumed.state().tensors, unbroken.state().tensors)


def test_a_translation_is_a_crop_of_the_edge_padded_picture():
    padded = np.pad(PICTURES.numpy(), ((0, 0), (2, 2), (2, 2), (0, 0)), "edge")
    moved = translate(PICTURES, torch.tensor([[1, -2], [-1, 0]]))
    np.testing.assert_array_equal(moved, [padded[0, 3:7, 0:6], padded[1, 1:5, 2:8]])


def test_a_cutout_paints_its_box_and_nothing_else():
    centres, sides = torch.tensor([[0.5, 0.25], [0.5, 0.5]]), torch.tensor([[0.5, 0.5], [0, 1]])
    expected = PICTURES.clone()
    expected[0, 1:3, :3] = colour = torch.tensor([1, 2, 3], dtype=torch.uint8)
    assert torch.equal(cut_out(PICTURES, centres, sides, colour.expand(2, 3)), expected)


def test_recolouring_stretches_and_lifts_each_channel_within_range():
    pixel = torch.tensor([[[[27.5, 100, 250]]]])
    tinted = recolour(pixel, torch.tensor([[-0.5, 0, 0.5]]), torch.tensor([[0, 0.2, 0]]))
    assert tinted.flatten().tolist() == pytest.approx([77.5, 125.5, 255])


def test_every_shift_up_to_the_limit_is_drawn_and_no_other():
    method = build("skew-fit-rad", replace(CONFIG, shift=1, cutout=0, jitter=0))
    dots = torch.zeros(100, 24, 24, 3, dtype=torch.uint8)
    dots[:, 9, 9] = 255
    found = {tuple(place) for place in method.augment(dots)[..., 0].nonzero()[:, 1:].tolist()}
    assert found == set(product((8, 9, 10), repeat=2))


def test_rad_encodes_the_augmented_picture_and_decodes_the_original():
    method = build("skew-fit-rad")
    batches = batches_for(method, method.phase(0))
    pictures, domains = batches["pictures"].values()
    seen = build("skew-fit-rad").augment(pictures)
    assert (seen != pictures).flatten(1).any(1).all()
    expected = method.decoder.squared_error(method.encoder(seen)[0], domains, pictures).mean()
    terms = method.vae_loss(batches, torch.zeros(8, 2))[1]
    assert terms["reconstruction"].item() == pytest.approx(expected.item())


def test_the_bisimulation_loss_of_two_rows_by_hand():
    latents = torch.tensor([[0.0, 0], [1, -2]], requires_grad=True)  # 3 apart in L1
    rewards = torch.tensor([[-1.0, -4], [-2, -1]])  # 1 and 3 apart
    predicted = torch.tensor([[0.0, 0], [3, 4]], requires_grad=True)  # 5 apart in L2
    loss = bisimulation_loss(latents, rewards, predicted, discount=0.8)
    assert loss.item() == pytest.approx((3 - 2 - 0.8 * 5) ** 2)
    loss.backward()
    assert latents.grad.tolist() == [[6, -6], [-6, 6]]
    assert predicted.grad is None


def reward_error(method, latents, predicted, steps):
    """Pair by pair."""
    errors = []
    for row, goal in product(range(len(latents)), repeat=2):
        if steps["domain"][row] == steps["domain"][goal]:
            seen = torch.cat([predicted[row], latents[goal] - predicted[row]])
            true = -10 * math.dist(steps["next_state"][row], steps["state"][goal])
            errors.append((method.reward_model(seen[None]).item() - true) ** 2)
    return np.mean(errors)


def spread_out(method):
    """Fresh encoders give all pictures nearly one latent, which would hide a mix-up of rows."""
    for module in method.modules():
        if isinstance(module, vae.Encoder):
            module.head.weight.data[: CONFIG.latent_size] *= 100
    return batches_for(method, method.phase(0))["steps"]


@torch.no_grad()
def test_the_dbc_loss_pair_by_pair():
    method = build("dbc")
    steps = spread_out(method)
    here, there = (method.encoder(steps[at])[0] for at in ("observation", "next_observation"))
    predicted = method.dynamics(here, steps["action"])
    rewards = -10 * np.abs(steps["next_state"].numpy() - steps["state"].numpy().T)
    errors = [
        (here[i] - here[j]).abs().sum()
        - np.abs(rewards[i] - rewards[j]).mean().item()
        - CONFIG.discount * math.dist(predicted[i], predicted[j])
        for i, j in permutations(range(8), 2)
    ]
    expected = (
        0.5 * np.square(errors).mean()
        + (predicted - there).square().mean().item()
        + reward_error(method, here, predicted, steps)
        + 0.05 * here.mean(0).norm().item() ** 2
    )
    assert method.encoder_loss(steps)[0].item() == pytest.approx(expected, rel=1e-5)


def test_the_classifier_and_the_encoder_each_learn_from_their_own_term():
    classifier, latents = Perceptrons(1, [1, 2]), torch.tensor([[math.log(3)]], requires_grad=True)
    classifier.weights[0].data = torch.tensor([[[1.0, 0]]])  # so the chances are 3/4 and 1/4
    error, entropy = adversarial_losses(classifier, latents, torch.tensor([1]))
    assert error.item() == pytest.approx(math.log(4))
    assert entropy.item() == pytest.approx(math.log(4) - 0.75 * math.log(3))
    for loss, moved in ((error, [True, False]), (entropy, [False, True])):
        gradients = torch.autograd.grad(loss, [classifier.weights[0], latents], allow_unused=True)
        assert [gradient is not None for gradient in gradients] == moved


@torch.no_grad()
def test_the_misa_loss_row_by_row(monkeypatch):
    method = build("misa", replace(CONFIG, beta=2.0, reward_weight=7.0, confusion_weight=5.0))
    steps = spread_out(method)
    monkeypatch.setattr(vae, "sample", lambda mean, log_variance, noise: mean)
    shared = method.encoder(steps["observation"])[0]
    predicted, rows = method.dynamics(shared, steps["action"]), []
    for row, domain in enumerate(steps["domain"]):
        one = {field: values[row : row + 1] for field, values in steps.items()}
        encoders = method.encoder, method.private_encoders[domain]
        posteriors = [encoder(one["observation"]) for encoder in encoders]
        private = method.private_dynamics[domain](posteriors[1][0], one["action"])
        both = torch.cat([predicted[row : row + 1], private], dim=1)
        guess = torch.distributions.Categorical(logits=method.classifier(shared[row][None])[0, 0])
        rows.append(
            method.decoder.squared_error(both, one["domain"], one["next_observation"]).item()
            + 2 * sum(vae.prior_divergence(*posterior).item() for posterior in posteriors)
            - guess.log_prob(domain).item()
            - 5 * guess.entropy().item()
        )
    expected = np.mean(rows) + 7 * reward_error(method, shared, predicted, steps)
    assert method.encoder_loss(steps)[0].item() == pytest.approx(expected, rel=1e-5)


def test_the_oracles_reward_follows_the_relabelled_goal():
    """Here a latent is its own true state, and one step in four takes a future goal."""
    method = build("dbc", replace(CONFIG, future_goals=0.25, replay_goals=0.1, reward_scale=2.0))
    following, future, replay = torch.randn(3, 2000, 2)
    steps = {"next_state": following, "future_observation": future, "future_state": future}
    batches = {"steps": steps, "goals": {"observation": replay, "state": replay}}
    goals, rewards = method.relabel(batches)
    torch.testing.assert_close(rewards, -2 * (following - goals).norm(dim=1))
    shares = [(goals == source).all(1).float().mean().item() for source in (future, replay)]
    assert shares == pytest.approx([0.25, 0.75], abs=0.03)
