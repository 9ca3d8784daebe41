"""The keys of the tasks `scene-legs` and `gym-legs`."""

from dataclasses import dataclass, field

from farreach.core.interface.body import Frame, Relabelling
from farreach.core.options import file_option, option
from farreach.envs.gym.config import GymConfig
from farreach.envs.locomotion.ground import MAZES
from farreach.envs.maze.task import GOAL_RADIUS
from farreach.envs.scene.archive import pack

_SYMMETRY = "Use the symmetries that the body is found to have. They only make learning faster."


@dataclass(frozen=True)
class SceneLegsConfig:
    mjcf: str | None = file_option(None, "A MuJoCo XML file with a floating base.", pack=pack)
    keyframe: str | None = option(
        None, "The name or number of the standing pose. Unset: the first that stands, or a crouch."
    )
    maze: str | None = file_option(
        None, f"A text file, or one of {', '.join(MAZES)}. Unset: an open floor.", built_in=MAZES
    )
    cell: float | None = option(
        None, "The side of a maze's cells, in m. Unset: the training radius.", gt=0, le=1024
    )
    train_radius: float = option(
        2.0, "The longest true distance from a training start to its goal, in m.", gt=0, le=1024
    )
    success_radius: float = option(0.5, "How near its goal the base must come, in m.", gt=0)
    episode_steps: int = option(96, "Actions in a training episode; 12 a stride.", ge=1, le=10_000)
    speed: float | None = option(
        None, "To walk at, in m/s. Unset: half of √(g h), for hips at the height h.", gt=0, le=100
    )
    step_height: float | None = option(
        None,
        "By which the feet are lifted in turn, in m. Unset: a quarter of the hips' height, or an "
        "eighth on two feet. With 0 the policy must find a gait by itself.",
        ge=0,
    )
    action_scale: float = option(
        1.0, "Multiplies how far an action moves each joint's target.", gt=0, le=10
    )
    symmetry: bool = option(True, _SYMMETRY, for_gait=True)

    def __post_init__(self) -> None:
        if self.cell and not self.maze:
            raise ValueError("cell is the side of a maze's cells; set maze too, or leave it out")
        if self.cell and self.cell > self.train_radius:
            raise ValueError("train_radius must reach the next cell; raise it to cell or more")
        if self.success_radius > GOAL_RADIUS * (self.cell or self.train_radius):
            raise ValueError(
                f"success_radius must be at most {GOAL_RADIUS} of train_radius, and of cell, or "
                "episodes would begin at their goals"
            )


@dataclass(frozen=True)
class BodyKeys:
    """Places are counted from 0 in the observation, whose arrays are laid end to end."""

    height: int | None = option(None, "The place of the base's height above the floor.", ge=0)
    orientation: tuple[int, int, int, int] | None = option(
        None, "The places of its quaternion's w, x, y and z, in that order."
    )
    velocity: tuple[int, int, int] | None = option(None, "The places of its velocity's x, y and z.")
    spin: tuple[int, int, int] | None = option(None, "The places of its angular velocity.")
    velocity_frame: Frame = option("world", "The axes in which the velocity is given.")
    spin_frame: Frame = option("body", "The axes in which the angular velocity is given.")
    position: tuple[int, int] | None = option(
        None, "The places of its x and y. Unset: where the achieved goal's first two are."
    )
    senses: tuple[int, ...] | None = option(
        None,
        "What else the gait may use. Unset: MuJoCo's joints, or else all other places.",
        for_gait=True,
    )
    pace: float | None = option(
        None,
        "How far to walk in a step. Unset: at half of √(g h), for a base at h.",
        gt=0,
        for_gait=True,
    )
    effort: float | None = option(
        None,
        "The share of the actions' range that the gait uses. Unset: all, unless MuJoCo's motors "
        "would then accelerate a joint by over 50 rad/s².",
        gt=0,
        le=1,
        for_gait=True,
    )
    sides: int = option(1, "With `turn`: the like sides of the body.", ge=1, le=16, for_gait=True)
    turn: Relabelling = field(default_factory=Relabelling)  # from its next side, anticlockwise
    mirror: Relabelling = field(default_factory=Relabelling)  # with left and right exchanged

    def __post_init__(self) -> None:
        if (self.sides > 1) != bool(self.turn):
            raise ValueError("give sides and turn together")


@dataclass(frozen=True)
class GymLegsConfig(GymConfig):
    body: BodyKeys = field(default_factory=BodyKeys)
    symmetry: bool = option(True, _SYMMETRY, for_gait=True)

    def __post_init__(self) -> None:
        if not self.symmetry and (self.body.turn or self.body.mirror):
            raise ValueError("body.turn and body.mirror have no effect with symmetry=false")
