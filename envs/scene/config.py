"""The keys that make a task of a scene."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from farreach.core.options import file_option, option
from farreach.envs.domains.domain import Domain
from farreach.envs.scene.archive import REACHER, pack

Point = tuple[float, float, float]
Span = tuple[float, float]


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
class JointLimit:
    joint: str = option("", "A joint's name or number, or the name of a body that has one joint.")
    speed: float | None = option(None, "For an arm: its limit, in place of `max_speed`.", gt=0)
    scale: float = option(1.0, "Multiplies what an action does at this joint.", gt=0, le=1)
    travel: Span | None = option(
        None,
        "For an arm: the least and the greatest target, in radians or metres. Unset: half a turn "
        "to either side of the keyframe, or a sixth from pictures.",
    )

    def __post_init__(self) -> None:
        if self.travel and self.travel[0] >= self.travel[1]:
            raise ValueError("a travel is [low, high], with its low below its high")


@dataclass(frozen=True)
class Physics:
    """Ranges, as `[low, high]`, from which each episode draws uniformly."""

    delay: Span = option((0.0, 0.0), "Seconds until a control reaches its actuator; at most 2.")
    noise: Span = option(
        (0.0, 0.0),
        "The deviation of each reading of a hinge or a slide, in radians or metres. Its speed's is "
        "that over the control period.",
    )
    mass: Span = option((1.0, 1.0), "A factor on each body's mass and inertia.")
    friction: Span = option(
        (1.0, 1.0), "A factor on each geom's friction, and each joint's friction and damping."
    )
    gain: Span = option((1.0, 1.0), "A factor on each actuator's gains.")

    def __post_init__(self) -> None:
        for name, (low, high) in vars(self).items():
            if not 0 <= low <= high or (not low and name in ("mass", "gain")):
                least = "above 0" if name in ("mass", "gain") else "0 or more"
                raise ValueError(f"{name} is [low, high], in that order and both {least}")
        if self.delay[1] > 2:
            raise ValueError("delay is in seconds, and at most 2; for 100 ms write 0.1")


@dataclass(frozen=True)
class SceneConfig:
    REPEAT: ClassVar[int] = 10
    STEPS: ClassVar[int] = 50

    mjcf: str | None = file_option(
        None,
        f"A MuJoCo XML file, or `{REACHER}` for the one that Gymnasium installs.",
        built_in=(REACHER,),
        pack=pack,
    )
    goal_site: str | None = option(None, "The site that must come to its place in the goal.")
    goal_body: str | None = option(None, "A body, in place of a site.")
    success_radius: float = option(0.05, "How near that place is a success, in metres.", gt=0)
    goal_orientation: Literal["free", "x", "y", "z", "whole"] = option(
        "free", "What else the goal fixes: the direction of one of its axes, or its whole pose."
    )
    goal_direction: Point | None = option(
        None, "Where that one axis points in every goal, such as `[0, 0, -1]`. Unset: anywhere."
    )
    success_angle: float = option(
        10.0, "How near that orientation is a success, in degrees.", gt=0, le=180
    )
    train_radius: float | None = option(
        None, "Train on goals within this many metres, and evaluate in bins beyond it.", gt=0
    )
    keyframe: str | None = option(
        None,
        "The name or number of the state that starts vary. Unset: the scene as written, or for an "
        "arm its keyframe `home`, if it has one.",
    )
    starts: tuple[JointRange, ...] = option((), "The joints that vary from start to start.")
    goals: tuple[JointRange, ...] = option(
        (), "The joints in which a goal differs from its start. Empty: all that an actuator moves."
    )
    held_goals: bool = option(
        True, "A goal is a pose in which the scene can stay. False takes each as it is drawn."
    )
    arm: bool | None = option(
        None,
        "Treat the scene as an arm, with limits to its speed and travel. Unset: it is one if each "
        "joint that carries the goal has a position servo.",
    )
    max_speed: float | None = option(
        None, "Of an arm's joints. Unset: 3 rad/s for a hinge, and 0.5 m/s for a slide.", gt=0
    )
    limits: tuple[JointLimit, ...] = option((), "Limits of single joints.")
    still: tuple[str, ...] = option(
        (), "Actuators that keep their starting control. In an arm, so do all that miss the goal."
    )
    avoid_contact: bool | None = option(
        None,
        "An episode fails when the robot touches itself or anything fixed. Unset: for an arm.",
    )
    physics: Physics = Physics()
    held_out_physics: Physics | None = None  # scored as the split `physics`
    episode_steps: int | None = option(
        None,
        "Actions in a training episode. Unset: 50, or for an arm enough to cross its travel.",
        ge=1,
        le=100_000,
    )
    action_repeat: int | None = option(
        None,
        "MuJoCo steps for which an action is held. Unset: 10, or for an arm 50 ms by state, and "
        "from pictures as long as its servos take to settle.",
        ge=1,
        le=10_000,
    )
    action_scale: float = option(
        1.0, "What a full action is, as a share of half an actuator's `ctrlrange`.", gt=0, le=1
    )
    relative_servos: bool | None = option(
        None,
        "An action moves a position servo's target, where it would otherwise set it. Unset: for "
        "an arm.",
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
        if self.goal_orientation == "free" and self.success_angle != SceneConfig.success_angle:
            raise ValueError("success_angle has no effect without goal_orientation; set that too")
        if self.goal_direction and self.goal_orientation not in ("x", "y", "z"):
            raise ValueError(
                "goal_direction needs the axis that it is for: goal_orientation=z, say"
            )
        if self.goal_direction and not any(self.goal_direction):
            raise ValueError("goal_direction has no length; down is [0, 0, -1]")
        if self.max_speed and self.action_scale != 1:
            raise ValueError("max_speed and action_scale both say how fast to move; give one")
        if self.held_out_physics == self.physics:
            raise ValueError("held_out_physics is the same as physics; change a range, or omit it")
        noisy = self.physics.noise[1] or (self.held_out_physics or self.physics).noise[1]
        if noisy and self.observation == "pixels":
            raise ValueError(
                "noise is for joints' readings, and this policy sees pictures; omit it"
            )
        if self.camera is not None and self.camera_position is not None:
            raise ValueError("give camera or camera_position, and not both")
        if self.camera_position == self.camera_target:
            raise ValueError("camera_target is where the camera is; move one of them")
        if both := set(self.table) & set(self.objects):
            raise ValueError(f"{min(both)!r} is in table and in objects; remove one")
