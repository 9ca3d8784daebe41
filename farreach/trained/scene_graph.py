"""A scene's policy as one function from MuJoCo's state to its controls, and what they mean."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from farreach.envs.scene.filming import chosen_camera
from farreach.envs.scene.robot.gearing import BOUNDLESS, Gearing
from farreach.envs.scene.senses import Entry, state_entries
from farreach.envs.scene.task import SceneTask
from farreach.learners.base.agent import Agent
from farreach.learners.base.graph import Graph
from farreach.trained.frames import body_frame, site_frame

FORMAT = 2  # of the contract, whose inputs and outputs are not those of other files
_MAPPING = (
    "Hold each control for one period. An entry's control is ctrl[control] + stride * action if it "
    "is relative, and otherwise middle + stride * action, within low and high. With a lead, it "
    "also goes no farther than lead.most from lead.slope * qpos[lead.qpos] + lead.offset. One that "
    "is beyond these limits already is not pulled back. Other controls stay as at the start."
)


def state_inputs(task: SceneTask) -> dict[str, list[Entry]]:
    """The fields of `MjData` that the graph takes."""
    fields = {name: each for name, each in state_entries(task.rig.model).items() if each}
    return {name: fields[name] for name in ("qpos", "ctrl")} if task.spec.pixels else fields


class SceneGraph(Graph):
    """Its inputs are the `state_inputs`, then any picture, and then the goal."""

    def __init__(self, agent: Agent, task: SceneTask) -> None:
        super().__init__(agent)
        self._rig, self._sizes = task.rig, {at: len(of) for at, of in state_inputs(task).items()}
        arrays = vars(task.rig.motors.gearing).values()
        self._gearing = Gearing(*(torch.tensor(each, dtype=torch.float32) for each in arrays))

    def blank_inputs(self, batch: int) -> tuple[Tensor, ...]:
        own = super().blank_inputs(batch)[0 if self.agent.spec.pixels else 1 :]
        return (*(torch.zeros(batch, size) for size in self._sizes.values()), *own)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """The controls and the distance."""
        state = dict(zip(self._sizes, inputs, strict=False))
        seen = inputs[-2] if self.agent.spec.pixels else self._observed(state)
        actions, distances = super().forward(seen, inputs[-1])
        return self._gearing.controls(actions, state["ctrl"], state["qpos"]), distances

    def _observed(self, state: dict[str, Tensor]) -> Tensor:
        model, senses = self._rig.model, self._rig.senses
        frame = (site_frame if senses.aim.kind == "site" else body_frame)(
            model, senses.aim.row, state
        )
        found = {
            "achieved": torch.cat(senses.aim.parts(*frame), dim=1),
            "sites": [site_frame(model, site, state)[0] for site in senses.sites],
        }
        seen: Tensor = senses.observe(torch, state | found)
        return seen


def explained(contract: dict[str, Any], task: SceneTask) -> dict[str, Any]:
    """An observation-to-action contract, with each entry's meaning and the map to controls."""
    senses, inputs, outputs = task.rig.senses, dict(contract["inputs"]), dict(contract["outputs"])
    if not task.spec.pixels:
        inputs["observation"] = inputs["observation"] | {"entries": senses.entries()}
        inputs["goal"] = inputs["goal"] | {
            "entries": senses.goal_entries(),
            "meaning": "in the world's frame",
        }
    outputs["action"] = outputs["action"] | {"entries": _action_entries(task), "mapping": _MAPPING}
    return contract | {"inputs": inputs, "outputs": outputs, "scene": _scene(task)}


def on_state(contract: dict[str, Any], task: SceneTask) -> dict[str, Any]:
    """That of a `SceneGraph`, from the `explained` one."""

    def end(entries: list[Entry], meaning: str) -> dict[str, Any]:
        shape = {"shape": ["batch", len(entries)], "dtype": "float32"}
        return shape | {"meaning": meaning, "entries": entries}

    fields, given, made = state_inputs(task), contract["inputs"], contract["outputs"]
    inputs = {name: end(entries, f"MjData.{name}, flat") for name, entries in fields.items()}
    inputs["ctrl"]["meaning"] = "the last `next_ctrl`, or at first the controls that hold the robot"
    inputs |= {"picture": given["observation"]} if task.spec.pixels else {}
    outputs = {
        "next_ctrl": end(fields["ctrl"], "MjData.ctrl, to be held for one period"),
        "distance": made["distance"],
    }
    within = {"observation": given["observation"], "action": made["action"]}
    ends = {"inputs": inputs | {"goal": given["goal"]}, "outputs": outputs, "within": within}
    return contract | ends | {"format": FORMAT}


def _action_entries(task: SceneTask) -> list[dict[str, Any]]:
    motors, names = task.rig.motors, state_entries(task.rig.model)["ctrl"]
    gearing, entries = motors.gearing, []
    for place, control in enumerate(motors.entries.tolist()):
        entry = {"name": names[control]["name"], "unit": "strides", "control": control}
        entry |= {
            "relative": bool(gearing.kept[control]),
            "stride": gearing.strides[place, control],
        }
        entry |= {key: getattr(gearing, key)[control] for key in ("middle", "low", "high")}
        if gearing.lead[control] < BOUNDLESS:
            joint = int(np.abs(gearing.aims[:, control]).argmax())
            line = {"slope": gearing.aims[joint, control], "offset": gearing.offsets[control]}
            entry["lead"] = {"qpos": joint, **line, "most": gearing.lead[control]}
        entries.append(entry)
    return entries


def _scene(task: SceneTask) -> dict[str, Any]:
    rig, aim, arm = task.rig, task.rig.senses.aim, task.rig.motors.arm
    rig.starts.whole(task.rest)
    start = {
        name: getattr(rig.puppet.data, name).ravel().tolist() for name in state_entries(rig.model)
    }
    scene: dict[str, Any] = {
        "period": rig.period,
        "timestep": rig.model.opt.timestep,
        "start": start,
        "goal": {aim.kind: aim.row, "axes": aim.axes, "radius": aim.radius},
    }
    if aim.axes:
        scene["goal"]["degrees"] = round(math.degrees(aim.angle), 9)
    if arm:
        speeds = [speed if math.isfinite(speed) else None for speed in arm.speeds.tolist()]
        columns = zip(arm.joints.tolist(), arm.low, arm.high, speeds, strict=True)
        keys = ("joint", "low", "high", "speed")
        scene["limits"] = [dict(zip(keys, row, strict=True)) for row in columns]
    if task.spec.pixels:
        camera = chosen_camera(rig.model, task.config)
        scene["camera"] = {"camera": camera}
        if task.config.camera_position:
            placed = {
                key: getattr(rig.model, f"cam_{key}")[camera] for key in ("pos", "quat", "fovy")
            }
            scene["camera"] = {key: values.tolist() for key, values in placed.items()}
    return scene
