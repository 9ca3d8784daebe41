"""The arm tasks as Gymnasium goal environments."""

from typing import Any, ClassVar, Literal

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.arm.task import ArmConfig, ArmTask, Door, Pickup, Push, Reach
from farreach.envs.gym_env import GoalEnv
from farreach.envs.picture_env import PictureEnv


class ArmEnv(PictureEnv):
    kind: ClassVar[type[ArmTask]]

    def __init__(
        self,
        domain: str = "workshop",
        observation: Literal["pixels", "state"] = "pixels",
        action_noise: float = 0.0,
        render_mode: str | None = None,
    ) -> None:
        if observation not in ("pixels", "state"):
            raise InputError(f"observation must be 'pixels' or 'state', not {observation!r}.")
        if not 0 <= action_noise <= 1:
            raise InputError(f"action_noise must be between 0 and 1, not {action_noise!r}.")
        if render_mode is not None and (render_mode, observation) != ("rgb_array", "pixels"):
            raise InputError("The one render_mode is 'rgb_array', with observation='pixels'.")
        self.render_mode = render_mode
        config = ArmConfig(observation, action_noise, train_domains=(domain,))
        super().__init__(self.kind(config, {}))

    def goal_error(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        if not self.task.spec.pixels:
            return self.kind.scene.scale * GoalEnv.goal_error(
                self, achieved_goal, desired_goal, info
            )
        return super().goal_error(achieved_goal, desired_goal, info)


class ReachEnv(ArmEnv):
    kind = Reach


class DoorEnv(ArmEnv):
    kind = Door


class PushEnv(ArmEnv):
    kind = Push


class PickupEnv(ArmEnv):
    kind = Pickup
