"""Small Gymnasium environments of the kinds that users bring."""

import itertools

import gymnasium
import mujoco
import numpy as np
from gymnasium import spaces
from gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer

SIDE = 24  # pixels


class Slider(gymnasium.Env):
    """A point in the unit square, which falls off the top. It reuses its arrays, as some do."""

    def __init__(self, actions="box", seen="state", gain=1.0, shade=0, clock=None, **faults):
        self.kind, self.seen, self.gain, self.shade = actions, seen, gain, shade
        self.clock, self.faults, self.position = clock, faults, np.zeros(2)
        self.action_space = {
            "box": spaces.Box(np.float32([10, -4]), np.float32([30, 4])),
            "choice": spaces.Discrete(4, start=-1),
            "unbounded": spaces.Box(-np.inf, np.inf, (2,)),
            "several": spaces.MultiDiscrete([2, 2]),
        }[actions]
        self.goal, self.counter = np.zeros(2), itertools.count()
        Slider.last_shade = shade
        parts = {key: spaces.Box(0, 1, value.shape) for key, value in self.observe().items()}
        parts.pop(faults.get("without"), None)
        self.observation_space = spaces.Dict(parts)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=next(self.counter) if self.faults.get("unseeded") else seed)
        self.position[:], self.goal = self.np_random.uniform(0.1, 0.9, (2, 2))
        self.steps = 0
        return self.observe(), self.info()

    def step(self, action):
        assert self.action_space.contains(action), action
        if self.kind == "choice":
            push = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)][action + 1])
        else:
            push = (action - [20, 0]) / [10, 4]
        self.position += 0.08 * self.gain * push
        self.steps += 1
        if self.steps == self.faults.get("goal_jumps_at"):
            self.goal[:] = 1 - self.goal
        fell = bool(self.position[1] > 1)
        self.position.clip(0, 1, out=self.position)
        if self.faults.get("respawns") and np.linalg.norm(self.position - self.goal) < 0.1:
            self.goal[:] = (self.goal + 0.5) % 1
        if self.steps == self.faults.get("nan_at"):
            self.position[:] = np.nan
        info = self.info()
        return self.observe(), 0.0, fell or info.get("success"), self.steps == self.clock, info

    def info(self):
        near = bool(np.linalg.norm(self.position - self.goal) < 0.1)
        info = {} if self.faults.get("untested") else {"success": near}
        if not self.faults.get("stateless"):
            info |= {"state_achieved_goal": self.position, "state_desired_goal": self.goal}
        return info

    def picture(self, place):
        rows, columns = np.indices((SIDE, SIDE)) - (2 + (SIDE - 5) * place)[:, None, None]
        dot = 255 * np.exp(-(rows**2 + columns**2) / 6)
        dot *= not self.faults.get("blind")
        shade = Slider.last_shade if self.faults.get("shares") else self.shade
        return np.stack([dot, dot, np.full_like(dot, shade)], axis=2).astype(np.uint8)

    def observe(self):
        if self.seen == "state":  # which holds the position, but not as it is
            observation = np.array([7.0, *(2 * self.position[::-1] - 1)])
        else:
            observation = self.picture(self.position)
        if self.seen == "pictures":
            goals = observation, self.picture(self.goal)
        else:
            goals = self.position, self.goal
        return {"observation": observation, "achieved_goal": goals[0], "desired_goal": goals[1]}


class Errands(gymnasium.Env):
    """In OGBench's manner: the goal is in `info`, and NumPy's own generator draws the start."""

    observation_space = spaces.Box(-9, 9, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.at, self.goal = np.random.uniform(0, 0.1, 1), options["task_id"]  # noqa: NPY002
        return self.at, {"goal": np.array([self.goal])}

    def step(self, action):
        self.at = self.at + 0.5 * action
        done = abs(self.at[0] - self.goal) < 0.3
        return self.at, 0.0, done, False, {"success": float(done)}


class Yard(Errands):
    """A square of floor, which it describes as OGBench's mazes do."""

    observation_space = spaces.Box(-9, 9, (2,))
    action_space = spaces.Box(-1, 1, (2,))

    def __init__(self, side=7):
        self.maze_map = np.pad(np.zeros((side, side), int), 1, constant_values=1)

    def xy_to_ij(self, xy):
        return int(xy[1] + 2.5), int(xy[0] + 2.5)

    def reset(self, *, seed=None, options=None):
        self.at, self.goal = np.zeros(2), 1
        return self.at, {"goal": np.ones(2)}


class Rink(gymnasium.Env):
    """A MuJoCo puck on a textured floor, drawn by Gymnasium's renderer if it is given a colour."""

    action_space = spaces.Box(-1, 1, (2,))

    def __init__(self, colour=None, memory="1M", pile=0):
        self.model = mujoco.MjModel.from_xml_string(f"""<mujoco><size memory="{memory}"/>
          <visual><quality shadowsize="0" offsamples="0"/></visual>
          <asset><texture name="t" type="2d" builtin="flat" rgb1="{colour or "0 0 0"}" width="8"
            height="8"/><material name="m" texture="t"/></asset>
          <worldbody><camera pos="0 0 3"/><geom type="plane" size="2 2 1" material="m"/>
            <body pos="0 0 .3"><joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 1 0"/>
              <geom size=".2"/></body>{falling_boxes(pile)}</worldbody></mujoco>""")
        self._data = mujoco.MjData(self.model)
        self.camera = colour and MujocoRenderer(self.model, self._data, None, SIDE, SIDE, 50, 0)
        place = spaces.Box(-9, 9, (2,))
        seen = spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8) if colour else place
        self.observation_space = spaces.Dict(
            observation=seen, achieved_goal=place, desired_goal=place
        )

    @property
    def data(self):
        if self._np_random is None:
            raise ValueError("Call `reset` first, as OGBench's arms demand.")
        return self._data

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[:2], self.goal = self.np_random.uniform(-1, 1, (2, 2))
        mujoco.mj_forward(self.model, self.data)
        return self.observe(), {"success": False}

    def step(self, action):
        self.data.qvel[:2] = action
        mujoco.mj_step(self.model, self.data, 50)
        return self.observe(), 0.0, False, False, {"success": False}

    def observe(self):
        place = self.data.qpos[:2]
        seen = self.camera.render("rgb_array") if self.camera else place
        return {"observation": seen, "achieved_goal": place, "desired_goal": self.goal}

    def close(self):
        if self.camera:
            self.camera.close()


def falling_boxes(count, floor=0.0):
    """Bodies that touch nothing at first, and land within 0.1 s."""
    box = '<body pos="{} 5 {}"><freejoint/><geom type="box" size=".1 .1 .1"/></body>'
    return "".join(box.format(at, floor + 0.12) for at in range(count))


def city_blocks(achieved, desired):
    return np.abs(achieved - desired).sum()


gymnasium.register("Slider-v0", Slider, max_episode_steps=20)
gymnasium.register("IceRink-v0", Rink, max_episode_steps=3)
gymnasium.register("EndlessSlider-v0", Slider)
gymnasium.register("Errands-v0", Errands, max_episode_steps=5)
gymnasium.register("Yard-v0", Yard, max_episode_steps=5)
gymnasium.register("Foreign-v0", "scipy.spatial:KDTree", kwargs={"data": [1.0]})
