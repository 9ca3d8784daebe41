import numpy as np
import pytest

from farreach.core.interface.units import Motion, goal_units


def period(values):
    return Motion(values[:, None], np.arange(len(values)) < len(values) - 1).periods[0]


@pytest.mark.parametrize("seed", range(8))
def test_a_spike_or_a_switch_in_a_noisy_coordinate_is_no_wrap(seed):
    noise, time = np.random.default_rng(seed).normal(0, 0.01, 400), np.arange(400)
    assert period(noise + 3 * (time == 200)) == 0
    assert period(noise + 3 * (time > 200)) == 0


def test_an_angle_wraps_in_any_unit_and_even_if_it_stays_near_its_end():
    time = np.arange(400)
    assert period(37.0 * time % 4096) == pytest.approx(4096, rel=0.01)
    assert period(0.2 * np.sin(time / 7) % (2 * np.pi) - np.pi) == 2 * np.pi


@pytest.mark.parametrize(("settling", "drawn"), [(1e-8, 0), (2e-4, 0), (1e-5, 1e-5)])
def test_a_height_that_only_settles_is_no_coordinate_in_a_large_unit(settling, drawn):
    rng = np.random.default_rng(0)
    places = np.repeat(rng.uniform(-0.1, 0.1, (20, 3)) * [1, 1, 0] + [0, 0, 0.4], 10, axis=0)
    goals = np.repeat(rng.uniform(-0.1, 0.1, (20, 3)) * [1, 1, drawn] + [0, 0, 0.4], 10, axis=0)
    places[:, 2] += settling * rng.random(200)
    assert goal_units(Motion(places, np.arange(200) % 10 != 9), goals, 50).tolist() == [1, 1, 1]
