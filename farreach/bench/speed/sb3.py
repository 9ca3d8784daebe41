"""Stable-Baselines3's side of each row: SAC and `HerReplayBuffer` on the Gymnasium point maze."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

import farreach.envs  # noqa: F401  (registers the environment)
from farreach.config.schema import Config
from farreach.core.policy import Behaviour
from farreach.core.task import Array

if TYPE_CHECKING:
    from stable_baselines3 import SAC

_FILLING = 100  # environments that add their steps together


def maze(steps: int) -> gymnasium.Env[Any, Any]:
    return gymnasium.make("farreach/PointMaze-v0", max_episode_steps=steps)


def sampler(states: Array, actions: Array, batch: int) -> Callable[[], int]:
    """Draws a batch from a buffer of these episodes, which are given as (episode, step, ...)."""
    from stable_baselines3 import HerReplayBuffer
    from stable_baselines3.common.vec_env import DummyVecEnv

    episodes, steps = actions.shape[:2]
    envs = DummyVecEnv([lambda: maze(steps)])  # for its reward
    spaces: tuple[Any, Any] = envs.observation_space, envs.action_space
    buffer = HerReplayBuffer(episodes * steps, *spaces, env=envs, device="cpu", n_envs=_FILLING)
    for first in range(0, episodes, _FILLING):
        some, goals = slice(first, first + _FILLING), states[first : first + _FILLING, -1]
        seen = [
            {"observation": each, "achieved_goal": each, "desired_goal": goals}
            for each in states[some].swapaxes(0, 1)
        ]
        for step in range(steps):
            done, infos = np.full(_FILLING, step == steps - 1), [dict[str, Any]()] * _FILLING
            buffer.add(seen[step], seen[step + 1], actions[some, step], 0 * done, done, infos)

    def work() -> int:
        buffer.sample(batch)
        return 1

    return work


def sac(config: Config) -> "SAC":
    """With the networks, batch, rates, environments and steps an update of a config of `sac`."""
    from stable_baselines3 import SAC, HerReplayBuffer
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    agent, count = config.agent, config.actors.simulations
    envs = make_vec_env(lambda: maze(config.task.episode_steps), count, config.seed)
    return SAC(
        "MultiInputPolicy",
        VecNormalize(envs, norm_reward=False),
        replay_buffer_class=HerReplayBuffer,
        buffer_size=config.replay.capacity,
        learning_starts=config.budget.warmup_steps,
        train_freq=max(1, round(config.budget.steps_per_update / count)),
        gradient_steps=max(1, round(count / config.budget.steps_per_update)),
        batch_size=agent.batch_size,
        learning_rate=agent.learning_rate,
        gamma=agent.discount,
        tau=agent.target_rate,
        policy_kwargs={"net_arch": list(agent.hidden)},
        seed=config.seed,
        device="cpu",
    )


def train(model: "SAC", seconds: float, clock: Callable[[], float]) -> float:
    """Go on for so long, and for one update at least. Returns how long that really took."""
    began, updates = clock(), model._n_updates

    def unfinished(*_: object) -> bool:
        return clock() - began < seconds or model._n_updates == updates

    model.learn(10**9, unfinished, reset_num_timesteps=False)
    return clock() - began


def towards(model: "SAC", goals: Array) -> Behaviour:
    normaliser = model.get_vec_normalize_env()
    assert normaliser is not None

    def act(positions: Array) -> Array:
        seen = {"observation": positions, "achieved_goal": positions, "desired_goal": goals}
        return model.predict(normaliser.normalize_obs(seen), deterministic=True)[0]

    return act
