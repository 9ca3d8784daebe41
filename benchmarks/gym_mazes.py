"""Trains the preset `gym` on Gymnasium-Robotics' point mazes, beside Stable-Baselines3's SAC+HER.

    pip install -e '.[peers]'
    python benchmarks/gym_mazes.py runs/gym-mazes --seeds 0 1 2

SAC+HER trains for the CPU time that the whole farreach run took, its evaluations and report
included. Both are then scored on the same episodes by one plain Gymnasium loop. What the folder
already holds is not run again, and the table is `results.json` there.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import gymnasium
import gymnasium_robotics
import numpy as np
import torch
from rates import success_row
from stable_baselines3 import SAC, HerReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import farreach
from farreach.core import machine
from farreach.core.task import Array
from farreach.rundir.results import row, table, write_results

MAZES = ("PointMaze_UMaze-v3", "PointMaze_Medium-v3")
EPISODES, TOGETHER = 200, 25
FIRST_SEED = 2**31  # of the episodes, above any that farreach trains on
PEER_ENVS = 8

Act = Callable[[dict[str, Array]], Array]


def successes(maze: str, act: Act) -> int:
    """Episodes in which the environment reports success at some step."""
    envs, count = [gymnasium.make(maze) for _ in range(TOGETHER)], 0
    for first in range(FIRST_SEED, FIRST_SEED + EPISODES, TOGETHER):
        running = {env: env.reset(seed=first + at)[0] for at, env in enumerate(envs)}
        while running:
            seen = list(running.values())
            actions = act({key: np.stack([one[key] for one in seen]) for key in seen[0]})
            for env, action in zip(list(running), actions, strict=True):
                running[env], _, terminated, truncated, info = env.step(action)
                count += info["success"]
                if info["success"] or terminated or truncated:
                    del running[env]
    return count


def ours(maze: str, seed: int, out: Path) -> dict[str, float]:
    began = time.process_time()
    keys = {"task.gym_id": maze, "seed": seed, "runtime": "inline", "learners.device": "cpu"}
    run = farreach.train("gym", keys, out=out)
    seconds, policy = time.process_time() - began, farreach.load(run)
    count = successes(maze, lambda seen: policy.act(seen["observation"], seen["desired_goal"]))
    done = {key: run.evaluation[key] for key in ("env_steps", "updates")}
    return {"successes": count, "cpu_seconds": seconds} | done


def peer(maze: str, seed: int, seconds: float) -> dict[str, float]:
    """With settings that RL Baselines3 Zoo gives HER on Fetch, its smallest networks among them."""
    envs = VecNormalize(make_vec_env(lambda: gymnasium.make(maze), PEER_ENVS), norm_reward=False)
    model = SAC(
        "MultiInputPolicy",
        envs,
        replay_buffer_class=HerReplayBuffer,
        replay_buffer_kwargs={"n_sampled_goal": 4, "goal_selection_strategy": "future"},
        buffer_size=300_000,
        learning_starts=PEER_ENVS * gymnasium.spec(maze).max_episode_steps,  # whole episodes
        learning_rate=1e-3,
        gamma=0.98,
        tau=0.05,
        policy_kwargs={"net_arch": [64, 64]},
        seed=seed,
        device="cpu",
    )
    began = time.process_time()
    model.learn(10**9, callback=lambda *_: time.process_time() - began < seconds)
    used = time.process_time() - began
    count = successes(
        maze, lambda seen: model.predict(envs.normalize_obs(seen), deterministic=True)[0]
    )
    done = {"env_steps": model.num_timesteps, "updates": model._n_updates}
    return {"successes": count, "cpu_seconds": used} | done


def kept(path: Path, measure: Callable[..., dict[str, float]], *given: object) -> dict[str, float]:
    if not path.exists():
        path.write_text(json.dumps(measure(*given)))
    return json.loads(path.read_text())


def main(out: Path, seeds: list[int]) -> None:
    found: dict[str, list[dict[str, float]]] = {}
    for seed in seeds:
        for maze in MAZES:
            name = f"{maze}-{seed}"
            own = kept(out / f"{name}-cqm.json", ours, maze, seed, out / name)
            other = kept(out / f"{name}-sac-her.json", peer, maze, seed, own["cpu_seconds"])
            found.setdefault(f"{maze} cqm", []).append(own)
            found.setdefault(f"{maze} SB3 SAC+HER", []).append(other)
    rows = []
    for name, runs in found.items():
        rates = [run["successes"] / EPISODES for run in runs]
        rows.append(success_row(name, rates, EPISODES))
        costs = ("cpu_seconds", "env_steps", "updates")
        rows += [row(name, cost, [run[cost] for run in runs]) for cost in costs]
    write_results(out, "gym-mazes", machine.hardware(), rows, episodes=EPISODES)
    print(table(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    gymnasium.register_envs(gymnasium_robotics)
    torch.set_num_threads(1)
    arguments.out.mkdir(parents=True, exist_ok=True)
    main(arguments.out, arguments.seeds)
