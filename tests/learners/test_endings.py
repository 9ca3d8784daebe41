"""A pit ends an episode as a failure. Walking straight at the goal falls into it often."""

import numpy as np
import pytest

import farreach
from tests.dots import Dot


def outcomes(act, **kwargs):
    """Of 100 episodes, how many reach the goal and how many fall."""
    dot, ends = Dot(**kwargs), []
    for seed in range(100):
        seen, _ = dot.reset(seed=seed)
        for _ in range(60):
            seen, _, ended, _, info = dot.step(act(seen))
            if ended:
                ends.append(info["is_success"])
                break
    return ends.count(True), ends.count(False)


def trained(folder, method, updates, **kwargs):
    keys = {
        "task.gym_id": "tests.dots:ToldDot-v0",
        "task.kwargs": kwargs | {"max_episode_steps": 60},
    }
    keys |= {"method": method, "runtime": "inline", "budget.updates": updates}
    keys |= {"budget.warmup_steps": 2000, "evaluation.interim": 0, "evaluation.episodes": 1}
    return farreach.load(farreach.train("gym", keys, out=folder)).act


def test_the_pit_lies_in_the_way():
    def straight(seen):
        return np.float32((seen["desired_goal"] - seen["observation"]) * 10).clip(-1, 1)

    assert outcomes(straight, pit=0.4)[1] >= 30


@pytest.mark.long
@pytest.mark.parametrize(
    ("method", "form"),
    [("cqm", "whole"), ("cqm", "with speed"), ("sac", "whole"), ("crl", "whole")],
)
def test_a_method_learns_to_go_round_it(tmp_path, no_report, method, form):
    kwargs = {"pit": 0.4, "form": form}
    reached, fell = outcomes(trained(tmp_path, method, 1000, **kwargs), **kwargs)
    assert reached > 60
    assert fell < 16
