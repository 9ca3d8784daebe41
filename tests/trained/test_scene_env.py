import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import farreach.envs  # noqa: F401
from farreach.core.errors import InputError
from tests.scenes import PLANAR_ARM


@pytest.fixture
def make(tmp_path):
    (tmp_path / "scene.xml").write_text(PLANAR_ARM)
    own = {"mjcf": tmp_path / "scene.xml", "goal_site": "tip"}
    return lambda **keys: gymnasium.make("farreach/Scene-v0", **own | keys)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*infinity")
def test_it_keeps_gymnasiums_contract_and_shows_its_goal(make):
    env = make(render_mode="rgb_array", goal_orientation="z", physics={"delay": [0, 0.1]})
    check_env(env.unwrapped, skip_close_check=True)
    env.reset(seed=0)
    red, green, blue = env.render().astype(int).transpose(2, 0, 1)
    assert (green > np.maximum(red, blue) + 40).sum() > 30
    env.close()


@pytest.mark.slow
def test_a_film_leaves_the_pictures_of_policies_as_they_are(make):
    pictured = make(observation="pixels", camera_position=[0, -2, 1])
    before = pictured.reset(seed=0)[0]["observation"]
    filmed = make(render_mode="rgb_array")
    filmed.reset(seed=0)
    filmed.render()
    assert np.array_equal(pictured.reset(seed=0)[0]["observation"], before)


def test_an_episode_ends_by_the_clock_or_fails_by_a_contact(make):
    env = make(episode_steps=40)
    for action, ending in (([0, 0, 0], (False, True)), ([1, 0, 0], (True, False))):
        env.reset(seed=1)
        ends = [env.step(action)[2:4] for _ in range(40)]
        assert next(filter(any, ends)) == ending


def test_a_relabelled_reward_needs_the_orientation_too(make):
    env = make(goal_orientation="z").unwrapped
    achieved = np.array([[0, 0, 0, 0, 0, 1]] * 3)
    goals = np.array([[0.01, 0, 0, 0, 0, 1], [0, 0, 0, 1, 0, 0], [0.2, 0, 0, 0, 0, 1]])
    assert env.compute_reward(achieved, goals, [{}] * 3).tolist() == [1, 0, 0]


@pytest.mark.slow
def test_a_config_file_gives_the_same_task_in_any_of_its_domains(tmp_path):
    (tmp_path / "scene.xml").write_text(PLANAR_ARM)
    config = tmp_path / "mine.yaml"
    config.write_text(
        "preset: scene\ntask: {mjcf: scene.xml, goal_site: tip, camera_position: [0, -2, 1]}"
    )
    first, second = (
        gymnasium.make("farreach/Scene-v0", config=config, domain=at).reset(seed=0)
        for at in (None, "garden")
    )
    assert first[0]["observation"].shape == (48, 48, 3)
    assert np.array_equal(first[1]["state"], second[1]["state"])
    assert not np.array_equal(first[0]["observation"], second[0]["observation"])
    with pytest.raises(InputError, match="Unknown domain 'moon'"):
        gymnasium.make("farreach/Scene-v0", config=config, domain="moon")
