"""Batched tasks. Importing this package registers their Gymnasium environments."""

import os

import gymnasium

from farreach.envs.rendering.context import load_triton_before_mesa

if "osmesa" in os.environ.get("MUJOCO_GL", "").lower():  # importing MuJoCo then loads Mesa
    load_triton_before_mesa()

gymnasium.register(
    "farreach/PointMaze-v0", "farreach.envs.maze.env:PointMazeEnv", max_episode_steps=600
)
gymnasium.register(
    "farreach/VisualMaze-v0", "farreach.envs.visual_maze.env:VisualMazeEnv", max_episode_steps=600
)
for _name, _maze in (("Grid", "halls"), ("SMaze", "winding")):
    gymnasium.register(
        f"farreach/{_name}-v0",
        "farreach.envs.grid.env:GridEnv",
        max_episode_steps=1500,
        kwargs={"maze": _maze},
    )
for _name, _steps in (("Ant", 1000), ("AntMaze", 2000)):
    gymnasium.register(
        f"farreach/{_name}-v0", f"farreach.envs.locomotion.env:{_name}Env", max_episode_steps=_steps
    )
for _name, _steps in {"Reach": 50, "Door": 100, "Push": 50, "PushFar": 300, "Pickup": 50}.items():
    gymnasium.register(
        f"farreach/{_name}-v0", f"farreach.envs.arm.env:{_name}Env", max_episode_steps=_steps
    )
gymnasium.register("farreach/Scene-v0", "farreach.trained.scene_env:SceneEnv")
