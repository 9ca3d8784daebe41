"""The matte, the object's place and the camera's shift come from aligned pictures alone."""

import numpy as np
import pytest
import torch

from farreach.config.load import load_experiment
from farreach.core.task import TaskSpec
from farreach.learners.encoders.keypoints import Design, KeypointEncoder
from farreach.learners.encoders.matting import Matting, planes
from farreach.learners.encoders.object_finder import ObjectFinder
from farreach.learners.encoders.redrawing import Redrawing
from farreach.learners.encoders.registration import Registration
from farreach.learners.networks.layers import centred

SIDE = 24
SPEC = TaskSpec((SIDE, SIDE, 3), None, pixels=True, action_size=2, episode_steps=9, domains=3)
BLUES = [(30, 80, 220), (70, 50, 210), (10, 160, 200)]


def scenes(colours, rows=40):
    """A red square that moves at every step, over a square that only goals move.

    Gives the views as planes, each square's mask, and the second one's corner.
    """
    rng = np.random.default_rng(0)
    pictures = np.tile(rng.integers(256, size=(3, 1, SIDE, SIDE, 3)), (rows, 1, 3, 1, 1, 1))
    bodies, things = rng.integers(1, SIDE - 6, size=(2, rows, 3, 2))
    bodies[:, 1], things[:, 1] = bodies[:, 0] + 1, things[:, 0]
    masks = np.zeros((2, rows, 3, SIDE, SIDE), bool)
    for row, time in np.ndindex(rows, 3):
        for mask, (y, x) in zip(masks, (bodies[row, time], things[row, time]), strict=True):
            mask[row, time, y : y + 4, x : x + 4] = True
    masks[1] &= ~masks[0]
    for view, colour in enumerate(colours):
        pictures[:, view][masks[0]], pictures[:, view][masks[1]] = (230, 20, 20), colour
    return planes(torch.tensor(pictures, dtype=torch.uint8)), torch.tensor(masks), things


def matting_of(views):
    matting = Matting(SPEC)
    matting.calibrate(views[:, 2])
    return matting


def test_the_matte_parts_the_body_from_an_object_and_both_from_the_scenery():
    views, (body, thing), _ = scenes(BLUES)
    matte = matting_of(views)(views)
    assert torch.equal(matte.body[:, :, 0] > 0.5, body)
    assert torch.equal(matte.things[:, :, 0] > 0.5, thing)


def test_scenery_that_moves_is_not_taken_for_the_body_and_nothing_of_the_figure_is_erased():
    views, (body, thing), _ = scenes(BLUES)
    noise = torch.rand(views.shape, generator=torch.Generator().manual_seed(0))
    views = views.where((body | thing)[:, :, None, None], noise)
    matte = matting_of(views)(views)
    assert matte.figure[:, :, 0][body | thing].mean() > 0.99
    assert matte.body[:, :, 0][~body].mean() < 0.01


@pytest.mark.parametrize("colours", [BLUES, BLUES[:1] * 3], ids=["three looks", "one look"])
def test_the_object_is_the_part_that_goals_move_and_steps_do_not(colours):
    views, (body, thing), corners = scenes(colours)
    novelty, finder = matting_of(views).novelty(views), ObjectFinder(3, (SIDE, SIDE))
    finder.calibrate(views, novelty)
    (places, tools), (seen, _) = finder(views, novelty)
    centres = body.flatten(2).float() @ finder.pixels / 16
    assert (tools - centres).abs().max() < 0.3
    whole = thing.sum(dim=(2, 3)) == 16
    assert (places - torch.tensor(corners + 2 - SIDE / 2))[whole].abs().max() < 0.3
    assert seen[~whole].max() < 1


def test_a_redrawn_picture_has_the_figure_where_it_was_and_seldom_its_scenery():
    views, (body, thing), _ = scenes(BLUES, rows=200)
    matting, states = matting_of(views), views[:, 0]
    backdrops = matting.backdrops[[0] * len(states)]

    def drawn(shown):
        generator = torch.Generator().manual_seed(0)
        return Redrawing(shown, generator).pictures(backdrops, matting(states))

    pictures, figure = drawn(states[:, 0]), (body | thing)[:, 0]
    assert 0 <= pictures.min() < pictures.max() <= 1
    moved = (pictures - states[:, 0]).abs().amax(dim=1) > 0.02
    assert moved[~figure].float().mean() > 0.85
    assert 0.1 < (~moved)[body[:, 0]].float().mean() < 0.4, "it often keeps its own colours"


def test_a_recoloured_body_is_as_bright_as_it_was_and_meets_decoys_of_its_usual_colour():
    views, (body, _), _ = scenes(BLUES, rows=400)
    matting, states, red = matting_of(views), views[:, 0], torch.tensor([230, 20, 20]) / 255
    redrawing = Redrawing(states[:, 0], torch.Generator().manual_seed(0))
    redrawing._light = lambda noise: 1
    pictures = redrawing.pictures(matting.backdrops[[0] * 400], matting(states)).permute(0, 2, 3, 1)
    colours = pictures[body[:, 0]].view(400, 16, 3)[:, 0]
    assert (colours.amax(dim=1) - red.max()).abs().max() < 0.02
    assert (colours.amin(dim=1) - red.min()).abs().max() < 0.02
    recoloured = (colours - red).abs().amax(dim=1) > 0.3
    decoyed = ((pictures - red).abs().amax(dim=3) < 0.02).any(dim=(1, 2))
    assert decoyed[recoloured].float().mean() > 0.3


def test_the_cameras_shift_is_found_in_scenery_that_was_never_seen():
    task = load_experiment("visual-maze").build_task()
    pairs = task.training_pairs(np.random.default_rng(0), 8)
    names = [label.name for label in task.scoring.domains]

    def seen(domain):
        return centred(torch.tensor(task.simulate(8, domain).reset(pairs, 0).observation))

    registration = Registration(task.spec.observation_shape, 3)
    registration.calibrate(torch.stack([seen(at) for at in range(3)], dim=1))
    pictures = seen(names.index("autumn"))
    for shift in ((0, 0), (2, -1), (-1, -2)):
        found = registration(pictures.roll(shift, dims=(1, 2)))
        assert (found - torch.tensor(shift)).abs().max() < 0.3


def test_a_decoy_does_not_pull_a_keypoint_off_its_peak():
    encoder = KeypointEncoder((40, 40, 3), 2, Design(4, 1, redrawn=True))
    maps = torch.zeros(1, 3, 17, 17)
    maps[0, 0, 2, 2], maps[0, 0, 14, 14] = 5, 4.9
    encoder.layers.register_forward_hook(lambda *_: maps)
    blend, peak = (encoder.locate(torch.zeros(1, 40, 40, 3), at).places for at in (False, True))
    assert blend.abs().max() < 4
    assert peak.flatten().tolist() == pytest.approx([-12, -12], abs=0.01)
