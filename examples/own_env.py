"""A goal environment of your own: a puck that thrusters push round a pillar.

farreach train examples/own-env.yaml
"""

import gymnasium
import numpy as np
from gymnasium import spaces

SIDE = 2.0  # m, from the table's centre to its edge
PILLAR = 0.6  # m, its radius
THRUST = 3.0  # N at most, on each axis, for a puck of 1 kg
STEP = 0.1  # s


class Puck(gymnasium.Env):
    """Sees its position and velocity; a goal is a position. It is lost if it leaves the table."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, drag=1.5, render_mode=None):
        self.drag, self.render_mode = drag, render_mode
        place = spaces.Box(-np.inf, np.inf, (2,), np.float64)
        state = spaces.Box(-np.inf, np.inf, (4,), np.float64)
        self.observation_space = spaces.Dict(
            observation=state, achieved_goal=place, desired_goal=place
        )
        self.action_space = spaces.Box(-THRUST, THRUST, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal, self.velocity = self.somewhere(), self.somewhere(), np.zeros(2)
        return self.observe(), {}

    def step(self, action):
        self.velocity += STEP * (action - self.drag * self.velocity)
        self.position += STEP * self.velocity
        self.position *= max(1, PILLAR / np.linalg.norm(self.position))  # it slides round
        lost = bool(np.abs(self.position).max() > SIDE)
        arrived = bool(np.linalg.norm(self.position - self.goal) < 0.15)
        return self.observe(), float(arrived), arrived or lost, False, {"is_success": arrived}

    def render(self):
        """Only `farreach eval --video` needs this."""
        x, y = np.meshgrid(np.linspace(-SIDE, SIDE, 160), np.linspace(SIDE, -SIDE, 160))
        picture = np.full((160, 160, 3), 240, np.uint8)
        picture[np.hypot(x, y) < PILLAR] = 120
        for place, colour in ((self.goal, (40, 160, 80)), (self.position, (220, 40, 40))):
            picture[np.hypot(x - place[0], y - place[1]) < 0.1] = colour
        return picture

    def somewhere(self):
        angle, radius = self.np_random.uniform([0, PILLAR + 0.1], [2 * np.pi, SIDE - 0.3])
        return radius * np.array([np.cos(angle), np.sin(angle)])

    def observe(self):
        state = np.concatenate([self.position, self.velocity])
        return {"observation": state, "achieved_goal": state[:2], "desired_goal": self.goal}


def round_the_pillar(start, goal):
    """The shortest way: straight, or along two tangents and the arc between them."""
    radii = np.maximum([np.linalg.norm(start), np.linalg.norm(goal)], PILLAR)
    apart = np.arccos(np.clip(start @ goal / radii.prod(), -1, 1))
    arc = apart - np.arccos(PILLAR / radii).sum()
    if arc <= 0:
        return np.linalg.norm(start - goal)
    return np.sqrt(radii**2 - PILLAR**2).sum() + PILLAR * arc


gymnasium.register("Puck-v0", Puck, max_episode_steps=80)
