"""Stable-Baselines3's SAC with HER on FetchPush, for a given CPU time, into `results.json`.

    python benchmarks/fetch_sb3.py runs/fetch-sb3 --core-minutes 15

The settings are those of RL Zoo's SAC for FetchPush, from before it changed to TQC: gSDE, an update
for every step, and a history of two observations with the actions that led to them.
"""

import argparse
import time
from pathlib import Path

import gymnasium
import gymnasium_robotics  # noqa: F401
import numpy as np
import torch
from stable_baselines3 import SAC, HerReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from farreach.core import machine
from farreach.envs.gym import robotics
from farreach.rundir.results import row, table, write_results

EPISODES = 200


class History(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._size = env.observation_space["observation"].shape[0] + env.action_space.shape[0]
        both = gymnasium.spaces.Box(-np.inf, np.inf, (2 * self._size,))
        self.observation_space = gymnasium.spaces.Dict(
            {**env.observation_space, "observation": both}
        )

    def reset(self, **kwargs: object) -> tuple:
        seen, info = self.env.reset(**kwargs)
        self._last = np.zeros(self._size)
        return self._after(seen, np.zeros(self.action_space.shape)), info

    def step(self, action: np.ndarray) -> tuple:
        seen, *rest = self.env.step(action)
        return self._after(seen, action), *rest

    def _after(self, seen: dict, action: np.ndarray) -> dict:
        before, self._last = self._last, np.r_[seen["observation"], action]
        return seen | {"observation": np.r_[before, self._last]}


def make() -> gymnasium.Env:
    robotics.mend_joint_types()
    return History(gymnasium.make("FetchPush-v4"))


def train(seconds: float, seed: int) -> SAC:
    model = SAC(
        "MultiInputPolicy",
        VecNormalize(DummyVecEnv([make]), gamma=0.95),
        replay_buffer_class=HerReplayBuffer,
        replay_buffer_kwargs={"n_sampled_goal": 4, "goal_selection_strategy": "future"},
        gamma=0.95,
        learning_rate=7e-4,
        learning_starts=1000,
        train_freq=(1, "episode"),
        gradient_steps=-1,
        use_sde=True,
        sde_sample_freq=10,
        seed=seed,
        device="cpu",
    )
    end = time.process_time() + seconds
    return model.learn(10**9, lambda *_: time.process_time() < end)


def succeeds(model: SAC, env: gymnasium.Env, seed: int) -> bool:
    """At the last step. As in farreach's evaluation, no episode begins at its goal."""
    seen, ended = env.reset(seed=seed)[0], False
    while env.unwrapped.compute_reward(seen["achieved_goal"], seen["desired_goal"], {}) == 0:
        seen = env.reset()[0]
    while not ended:
        normalised = model.get_vec_normalize_env().normalize_obs(seen)
        seen, _, _, ended, info = env.step(model.predict(normalised, deterministic=True)[0])
    return bool(info["is_success"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--core-minutes", type=float, required=True)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    model, env = train(60 * arguments.core_minutes, arguments.seed), make()
    figures = {
        "success": np.mean([succeeds(model, env, 10**6 + at) for at in range(EPISODES)]),
        "env_steps": model.num_timesteps,
        "cpu_minutes": arguments.core_minutes,
    }
    rows = [row("sb3-sac-her", metric, [float(value)]) for metric, value in figures.items()]
    about = {"seed": arguments.seed, "versions": machine.versions()}
    write_results(arguments.folder, "fetch-sb3", machine.hardware(), rows, **about)
    print(table(rows))
