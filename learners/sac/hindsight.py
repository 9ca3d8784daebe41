"""`sac`: soft actor-critic with hindsight relabelling, for tasks seen by their state."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from farreach.core.batches import Request
from farreach.core.errors import InputError
from farreach.core.options import option
from farreach.core.task import Array, TaskSpec
from farreach.learners.arms.homing import coasting
from farreach.learners.base.method import Batches, Context, Method, Phase, TaskFacts
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.networks.inputs import (
    Inputs,
    InputsConfig,
    calibration_sample,
    waves_option,
)
from farreach.learners.networks.standardiser import Standardiser
from farreach.learners.sac.agent import (
    SoftAgent,
    SoftControlConfig,
    Transitions,
    mix_goals,
    punished,
)
from farreach.learners.sac.arm import ArmAgent
from farreach.learners.sac.discrete import ChoiceAgent, ChoiceTrainer
from farreach.learners.sac.trainer import SoftTrainer

_KINEMATICS_RATE = 3e-3


@dataclass(frozen=True)
class SACConfig(InputsConfig, SoftControlConfig):
    waves: int = waves_option(0)
    reward: Literal["dense", "sparse"] = option(
        "dense", "Minus the straight-line distance from the goal, or −1 until it is reached."
    )
    goal_radius: float = option(
        0.5,
        "Within which the sparse reward counts a goal as reached, in the goal's units. The default "
        "is the task's own radius of success.",
        ge=0,
    )
    choice_temperature: float = option(
        1.0, "The temperature of the policy that takes discrete actions, in units of value.", gt=0
    )
    jerk_cost: float = option(
        0.02,
        "For an arm: of an action's mean squared departure from the joints' present speeds.",
        ge=0,
    )

    def __post_init__(self) -> None:
        InputsConfig.__post_init__(self)
        SoftControlConfig.__post_init__(self)


class StateAgent(SoftAgent):
    """Codes are observations and goals, standardised."""

    def __init__(self, config: SoftControlConfig, spec: TaskSpec) -> None:
        observation = math.prod(spec.observation_shape)
        goal = math.prod(spec.goal_shape or spec.observation_shape)
        super().__init__(config, spec, observation + goal)
        self.observations = Standardiser(observation)
        self.goals = Standardiser(goal, one_spread=True)

    def calibrate(self, observations: Tensor, goals: Tensor) -> None:
        self.observations.fit(observations.flatten(1))
        self.goals.fit(goals.flatten(1), goals.flatten(1).var(0).mean().sqrt() + 1e-3)

    def encode(self, observations: Tensor) -> Tensor:
        return self.observations.forward(observations.flatten(1))

    def encode_goal(self, goals: Tensor) -> Tensor:
        return self.goals.forward(goals.flatten(1))

    def sight(self, goal_codes: Tensor) -> Callable[[Array], Array]:
        """The same in NumPy, with the goals' half written once."""
        mean, scale = self.observations.centre.numpy(), self.observations.spread.numpy()
        features = self.features(torch.empty(len(goal_codes), len(mean)), goal_codes).numpy()
        codes = features[:, : len(mean)]

        def sight(observations: Array) -> Array:
            np.divide(observations.reshape(codes.shape) - mean, scale, out=codes)
            return features

        return sight


class WaveAgent(SoftAgent):
    """Codes are `Inputs`."""

    def __init__(self, config: SoftControlConfig, spec: TaskSpec, inputs: Inputs) -> None:
        super().__init__(config, spec, 2 * inputs.size)
        self.inputs = inputs

    def encode(self, observations: Tensor) -> Tensor:
        return self.inputs.of_states(observations)

    def encode_goal(self, goals: Tensor) -> Tensor:
        return self.inputs.of_goals(goals)


class SAC(Method[SACConfig]):
    Config = SACConfig
    policy: StateAgent | WaveAgent | ChoiceAgent | ArmAgent
    trainer: SoftTrainer | ChoiceTrainer
    goal_units: Tensor  # of the environment, in which `goal_radius` is

    def __init__(self, config: SACConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context)
        self.policy = self.build_policy(config, spec)
        units = torch.tensor(spec.readings[1].result_units or 1.0)
        self.register_buffer("goal_units", units, persistent=False)
        if isinstance(self.policy, ChoiceAgent):
            self.trainer = ChoiceTrainer(self.policy, config, context)
        else:
            self.trainer = SoftTrainer(self.policy, config, context)
        if isinstance(self.policy, ArmAgent):
            trained = self.policy.kinematics.parameters()
            self.optimiser = Optimiser(trained, _KINEMATICS_RATE, context.group, context.updates)

    @classmethod
    def build_policy(
        cls, config: SACConfig, spec: TaskSpec
    ) -> StateAgent | WaveAgent | ChoiceAgent | ArmAgent:
        if spec.pixels:
            raise InputError("sac learns from states. For pictures, use pa-sf or skew-fit.")
        if spec.discrete:
            return ChoiceAgent(config.hidden, config.choice_temperature, spec, Inputs(config, spec))
        if config.waves:
            return WaveAgent(config, spec, Inputs(config, spec))
        return (ArmAgent if spec.servos and spec.servos.joints else StateAgent)(config, spec)

    @classmethod
    def derived_keys(cls, config: SACConfig, facts: TaskFacts) -> dict[str, Any]:
        return {"goal_radius": facts.success_radius}

    @classmethod
    def idle_keys(cls, config: SACConfig, facts: TaskFacts) -> dict[str, str]:
        idle = config.idle_inputs() | facts.unless_exploring("noise", "noise_correlation")
        if config.reward == "dense":
            idle["goal_radius"] = "agent.reward is dense"
        if not facts.spec.discrete:
            idle["choice_temperature"] = "this task's actions are continuous"
        if not facts.spec.servos:
            idle["jerk_cost"] = "this task is not an arm with position servos"
        return idle

    def phase(self, update: int) -> Phase:
        size = self.config.batch_size
        if update == 0:
            return Phase("calibrate", 1, {"sample": calibration_sample(size)}, self._calibrate)
        steps = Request(
            size,
            (
                "observation",
                "action",
                "next_observation",
                "next_achieved",
                "terminated",
                "future_achieved",
                "desired",
            ),
            discount=self.config.future_discount,
        )
        requests = {"steps": steps, "goals": Request(size, ("achieved",), "states")}
        return Phase("control", self.context.updates, requests, self._control)

    def _calibrate(self, batches: Batches) -> dict[str, Tensor]:
        policy, group = self.policy, self.context.group
        if isinstance(policy, StateAgent | ArmAgent):
            sample = {name: group.gather(rows) for name, rows in batches["sample"].items()}
            goals = torch.cat([sample["achieved"], sample["desired"]])
            policy.calibrate(sample["observation"], goals)
        else:
            policy.inputs.calibrate(batches["sample"], group)
        return {}

    def _control(self, batches: Batches) -> dict[str, Tensor]:
        steps, policy = batches["steps"], self.policy
        choices = steps["desired"], steps["future_achieved"], batches["goals"]["achieved"]
        own, future, replay = (goals.flatten(1) for goals in choices)
        goals = mix_goals(self.config, own, future, replay, self.context.generator)
        achieved, terminated = steps["next_achieved"].flatten(1), steps["terminated"]
        if self.config.reward == "sparse":
            reached = ((achieved - goals) * self.goal_units).norm(dim=1) <= self.config.goal_radius
            rewards, terminated = reached.float() - 1, terminated | reached
        elif isinstance(policy, StateAgent | ArmAgent):
            rewards = -(policy.encode_goal(achieved) - policy.encode_goal(goals)).norm(dim=1)
        else:
            rewards = -(achieved - goals).norm(dim=1) / policy.inputs.features.spread.mean()
        if self.spec.servos and self.spec.servos.speeds:
            jerks = steps["action"] - coasting(self.spec.servos, steps["observation"])
            rewards = rewards - self.config.jerk_cost * jerks.square().mean(dim=1)
        if self.spec.fails:
            rewards = punished(rewards, steps["terminated"], self.context.group)
        losses = self.trainer.update(
            Transitions(
                codes=policy.encode(steps["observation"]),
                actions=steps["action"],
                next_codes=policy.encode(steps["next_observation"]),
                goal_codes=policy.encode_goal(goals),
                rewards=rewards,
                terminated=terminated,
            )
        )
        if isinstance(policy, ArmAgent):
            self.optimiser.minimise(missed := policy.kinematics.loss(steps["observation"]))
            losses["kinematics"] = missed.detach()
        return losses
