"""Skew-Fit, PA-SF and the ablations, on a red spot that moves over two backgrounds."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from farreach.core.errors import InputError
from farreach.core.task import TaskSpec
from farreach.learners.encoders import vae
from farreach.learners.losses.alignment import diff_loss, mmd_loss
from farreach.learners.skew_fit.config import SkewFitConfig
from farreach.learners.skew_fit.latent_control import Epoch
from farreach.registry import METHODS
from tests.spot import CONFIG, SPEC, anywhere, batches_for, build, draw, share_of_idle_error, train

NAMES = ["skew-fit", "pa-sf", "pa-sf-no-diff", "pa-sf-no-alignment-loss", "pa-sf-unaligned"]


@pytest.fixture(scope="module")
def trained():
    return {name: train(build(name), 200) for name in NAMES}


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_every_method_learns_to_reach_a_picture(trained, name):
    assert share_of_idle_error(trained[name]) < 0.5


def test_the_mmd_loss_brings_the_domains_together(trained):
    def separation(name):
        positions = torch.linspace(-1, 1, 20)[:, None].expand(-1, 2)
        latents = trained[name].policy.encode(draw(positions, torch.arange(2)).flatten(0, 1))
        first, second = latents.view(20, 2, -1).unbind(1)
        return (first - second).norm(dim=1).mean() / first.std(0).norm()

    assert max(separation("pa-sf"), separation("pa-sf-no-diff")) < 0.1
    assert separation("skew-fit") > 0.5


def test_a_picture_is_reconstructed_in_another_domain(trained):
    positions = torch.linspace(-1, 1, 9)
    seen, wanted = (draw(positions, torch.tensor(domain)).numpy() for domain in (0, 1))
    painted = trained["pa-sf"].policy.reconstruct(seen, domain=1)
    assert painted.dtype == np.uint8
    painted = painted.astype(float)
    assert np.abs(painted - wanted).mean() < 0.5 * np.abs(painted - seen).mean()


def test_a_strange_picture_outweighs_familiar_ones_whatever_its_batch(trained):
    method, domains = trained["pa-sf"], torch.zeros(9, dtype=torch.int64)
    pictures = draw(torch.linspace(-1, 1, 9), domains)
    pictures[0] = pictures[4].transpose(0, 1)
    latents, log_weights = method.encode(pictures, domains)
    assert log_weights.argmax() == 0
    torch.testing.assert_close(method.encode(pictures[3:], domains[3:])[1], log_weights[3:])
    np.testing.assert_allclose(latents, method.policy.embed(pictures.numpy()))


@pytest.mark.parametrize("form", ["released", "paper"])
def test_the_vae_loss_is_the_weighted_sum_of_its_terms(form):
    config = replace(CONFIG, beta=2.0, mmd_weight=6e4, diff_weight=5e3, alignment_form=form)
    method = build("pa-sf", replace(config, mmd_ramp=1))  # half of the weight at first
    batches, noise = batches_for(method, method.phase(0)), torch.randn(8, 2)
    pictures, domains = batches["pictures"].values()
    mean, log_variance = method.encoder(pictures)
    latents = mean + log_variance.exp().sqrt() * noise
    views = [method.encoder(batches["aligned"]["observation"][:, domain])[0] for domain in (0, 1)]
    views, replayed = torch.stack(views, dim=1), torch.stack(mean.chunk(2), dim=1)
    squared = form == "paper"
    expected = (
        method.decoder.squared_error(latents, domains, pictures).mean()
        + 2 * vae.prior_divergence(mean, log_variance).mean()
        + 3e4 * mmd_loss(views, method.kernel, squared)
        + 5e3 * diff_loss(replayed if squared else views, squared)
    )
    assert method.vae_loss(batches, noise)[0].item() == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "terms", "aligned"),
    [
        ("skew-fit", set(), False),
        ("pa-sf", {"mmd", "diff"}, True),
        ("pa-sf-no-diff", {"mmd"}, True),
        ("pa-sf-no-alignment-loss", set(), False),
        ("pa-sf-unaligned", {"mmd", "diff"}, False),
    ],
)
def test_each_ablation_leaves_out_what_it_names(name, terms, aligned):
    method = build(name)
    phase, collection = method.phase(0), method.collection(CONFIG)
    assert phase.update(batches_for(method, phase)).keys() == {"reconstruction", "kl", *terms}
    assert ("aligned" in phase.requests) == aligned
    assert collection.aligned_fraction == (0.15 if aligned else 0)
    assert collection.replay_goals


@pytest.mark.parametrize("late", [0, 1])
def test_the_policys_encoder_changes_exactly_when_the_requested_version_does(late):
    config = replace(CONFIG, early_epochs=2, early_vae_updates=2, control_updates=2)
    method = build("pa-sf", replace(config, vae_updates=late), updates=12)
    picture, latents, names = draw(anywhere(1), torch.tensor([0])), {}, ""
    for update in range(12):
        phase = method.phase(update)
        names += phase.name[0]
        latent = method.policy.encode(picture)
        assert torch.equal(latents.setdefault(phase.encoder_version, latent), latent)
        phase.update(batches_for(method, phase))
        if update + 1 == phase.until:
            method.end_phase(phase)
    assert names == ("vvccvvccvccv" if late else "vvccvvcccccc")
    assert list(latents) == [None, 1, 2, 3][: 3 + late]
    assert len({latent.sum().item() for latent in latents.values()}) == len(latents)
    assert torch.equal(method.policy.encode(picture), latent), "no new encoder without control"


def test_the_default_schedule_is_the_published_one():
    assert Epoch.of(0, SkewFitConfig()) == Epoch(1000, 2500, 1)
    assert Epoch.of(24_999, SkewFitConfig()) == Epoch(23_500, 25_000, 10)
    assert Epoch.of(25_000, SkewFitConfig()) == Epoch(25_200, 26_700, 11)


@pytest.mark.parametrize(
    ("spec", "remedy"),
    [(replace(SPEC, domains=1), "skew-fit"), (TaskSpec((2,), None, False, 2, 50), "method=sac")],
)
def test_unsuitable_tasks_are_refused(spec, remedy):
    with pytest.raises(InputError, match=remedy):
        METHODS["pa-sf"].load().build_policy(CONFIG, spec)
