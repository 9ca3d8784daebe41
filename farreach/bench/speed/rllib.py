"""RLlib's SAC on the Gymnasium point maze, with a remote environment runner."""

import tempfile
import time
import warnings
from typing import Any
from unittest.mock import patch

import gymnasium
from gymnasium.wrappers import FilterObservation, FlattenObservation

from farreach.bench.speed.sb3 import maze
from farreach.config.schema import Config
from farreach.core import machine
from farreach.deploy.runtimes.private_ray import private_ray


def updates_per_second(config: Config, seconds: float) -> float:
    """With the networks, batch and steps an update of a config of `sac`, after its warm-up.

    RLlib cannot relabel, so it is spared that, and it draws uniformly, which is its faster way.
    """
    steps = config.task.episode_steps

    def environment(_: object) -> gymnasium.Env[Any, Any]:
        return FlattenObservation(FilterObservation(maze(steps), ["observation", "desired_goal"]))

    with (
        private_ray(max(2, machine.usable_cpus()), 0, dashboard=False),
        tempfile.TemporaryDirectory() as logs,
        patch("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", logs),  # and not the user's home
        warnings.catch_warnings(action="ignore"),
    ):
        from ray.tune import register_env

        register_env("maze", environment)
        algorithm = _settings(config).build_algo()
        try:
            while not (first := _updates(algorithm.train(), config)):
                pass
            began, last = time.perf_counter(), first
            while time.perf_counter() - began < seconds:
                last = _updates(algorithm.train(), config)
            return (last - first) / (time.perf_counter() - began)
        finally:
            algorithm.stop()


def _settings(config: Config) -> Any:
    from ray.rllib.algorithms.sac import SACConfig
    from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

    agent, count, rate = config.agent, config.actors.simulations, config.agent.learning_rate
    # It counts its idle local runner among those that collect, and so halves what they do.
    intensity = agent.batch_size / config.budget.steps_per_update / 2
    model = DefaultModelConfig(
        fcnet_hiddens=list(agent.hidden), fcnet_activation="relu", head_fcnet_hiddens=[]
    )
    return (
        SACConfig()
        .environment("maze")
        .env_runners(num_env_runners=1, num_envs_per_env_runner=count, rollout_fragment_length=1)
        .rl_module(model_config=model)
        .training(
            train_batch_size_per_learner=agent.batch_size,
            training_intensity=intensity,
            replay_buffer_config={
                "type": "EpisodeReplayBuffer",
                "capacity": config.replay.capacity,
            },
            num_steps_sampled_before_learning_starts=config.budget.warmup_steps,
            gamma=agent.discount,
            tau=agent.target_rate,
            actor_lr=rate,
            critic_lr=rate,
            alpha_lr=rate,
        )
        .reporting(min_sample_timesteps_per_iteration=0)
        .debugging(seed=config.seed, log_level="ERROR")
    )


def _updates(result: dict[str, Any], config: Config) -> float:
    learned = result.get("learners", {}).get("__all_modules__", {})
    return float(learned.get("num_module_steps_trained_lifetime", 0) / config.agent.batch_size)
