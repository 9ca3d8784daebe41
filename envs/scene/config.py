"""The keys that make a task of a scene."""

from dataclasses import dataclass
from typing import Literal

from farreach.core.options import file_option, option
from farreach.envs.domains.domain import Domain
from farreach.envs.scene.archive import REACHER, pack

Point = tuple[float, float, float]


@dataclass(frozen=True)
class JointRange:
    joint: str = option("", "A joint's name or number, or the name of a body that has one joint.")
    low: float | Point = option(
        0.0,
        "In radians or metres. For a free joint, its place `[x, y, z]`; for a ball joint, its "
        "rotation vector.",
    )
    high: float | Point = option(0.0, "The upper end. Values are drawn uniformly from `low` to it.")


@dataclass(frozen=True)
class SceneConfig:
    mjcf: str | None = file_option(
        None,
        f"A MuJoCo XML file, or `{REACHER}` for the one that Gymnasium installs.",
        built_in=(REACHER,),
        pack=pack,
    )
    goal_site: str | None = option(None, "The site that must come to its place in the goal.")
    goal_body: str | None = option(None, "A body, in place of a site.")
    success_radius: float = option(0.05, "How near that place is a success, in metres.", gt=0)
    train_radius: float | None = option(
        None, "Train on goals within this many metres, and evaluate in bins beyond it.", gt=0
    )
    keyframe: str | None = option(
        None, "The name or number of the state that starts vary. Unset: the scene as written."
    )
    starts: tuple[JointRange, ...] = option((), "The joints that vary from start to start.")
    goals: tuple[JointRange, ...] = option(
        (), "The joints in which a goal differs from its start. Empty: all that an actuator moves."
    )
    held_goals: bool = option(
        True, "A goal is a pose in which the scene can stay. False takes each as it is drawn."
    )
    episode_steps: int = option(50, "Actions in a training episode.", ge=1, le=100_000)
    action_repeat: int = option(10, "MuJoCo steps for which an action is held.", ge=1, le=10_000)
    action_scale: float = option(
        1.0, "What a full action is, as a share of half an actuator's `ctrlrange`.", gt=0, le=1
    )
    relative_servos: bool = option(
        False, "An action moves a position servo's target, where it would otherwise set it."
    )
    observation: Literal["pixels", "state"] = option(
        "pixels", "`state` gives the joints in place of pictures, and has no camera or domains."
    )
    observed_sites: tuple[str, ...] = option(
        (), "Sites whose places join a state observation, such as the tool that pushes an object."
    )
    camera: str | None = option(None, "One of the scene's cameras. Unset: its first.")
    camera_position: Point | None = option(None, "Places a camera here instead, as `[x, y, z]`.")
    camera_target: Point = option((0.0, 0.0, 0.0), "What a placed camera looks at.")
    camera_fov: float = option(45.0, "A placed camera's field of view, in degrees.", gt=0, lt=180)
    picture_size: int = option(48, "The side of a picture, in pixels.", ge=16, le=256)
    table: tuple[str, ...] = option((), "The geoms that wear a domain's `table`.")
    objects: tuple[str, ...] = option((), "The geoms that wear a domain's `object`.")
    domains: tuple[Domain, ...] = option((), "Domains to add to the built-in ones.")
    train_domains: tuple[str, ...] | None = option(
        None, "The domains to train in, by name. Unset: those of the split `train`."
    )

    def __post_init__(self) -> None:
        if self.goal_site is not None and self.goal_body is not None:
            raise ValueError("give goal_site or goal_body, and not both")
        if self.train_radius is not None and self.train_radius <= self.success_radius:
            raise ValueError("train_radius must be above success_radius, or no goal is within it")
        if self.camera is not None and self.camera_position is not None:
            raise ValueError("give camera or camera_position, and not both")
        if self.camera_position == self.camera_target:
            raise ValueError("camera_target is where the camera is; move one of them")
        if both := set(self.table) & set(self.objects):
            raise ValueError(f"{min(both)!r} is in table and in objects; remove one")
