"""The keys that `pa-cqm` has beside those of `cqm`."""

from dataclasses import dataclass

from farreach.core.options import option
from farreach.learners.cqm.config import CQMConfig
from farreach.learners.encoders.keypoints import OBJECT, WITH_TOOL


@dataclass(frozen=True)
class PACQMConfig(CQMConfig):
    """The `agent.*` keys of `pa-cqm`."""

    alignment: bool = option(
        True, "Off: no aligned episodes, so the encoder sees one view of each."
    )
    quasimetric: bool = option(True, "Off: `sac` acts on the latents, in place of `cqm`.")
    encoder: str = option(
        "auto",
        "`keypoints`, `pose`, `pretrained`, or a class of your own as `FILE.py:CLASS`. `auto` "
        "takes `pose` for an arm, whose joints that reads, and otherwise `keypoints`.",
        pattern=r"^(auto|keypoints|pose|pretrained|.+\.py(:.*)?)$",
        own_class=True,
    )
    backbone: str = option(
        "resnet18.a1_in1k",
        "`pretrained`: the name of a model in timm.",
        pattern=".",
        in_weights=True,
    )
    redraw: bool = option(
        True,
        "The encoder also learns each state in made-up scenery, colours and light, among decoys. "
        "It is off by default with `curved`.",
        in_weights=True,
    )
    tool: bool = option(
        False,
        "With `controller=actor`: the first keypoint is held to the moving part that is nearest "
        "the object, and the latent has three more coordinates: its offset from the object, and "
        "how much of that is in sight. It is for a small hand, whose arm can hide what it pushes.",
    )
    camera_shift: int = option(
        0,
        "Pixels by which the camera may have shifted, which keypoints then undo. It needs "
        "edges that every domain has, such as a maze's walls.",
        ge=0,
        le=8,
        in_weights=True,
    )
    latent_size: int = option(
        2,
        "The task's degrees of freedom; at least the action's dimensions, and with "
        "`controller=actor` two more for the object, which is then the default. For a scene the "
        "default is two for each hinge that moves and one for each slide, or with `pose` one for "
        "each joint.",
        ge=1,
        le=64,
    )
    curved: bool = option(
        False,
        "Where an action moves things depends on the pose, as with hinges. Give each hinge two "
        "coordinates of `latent_size`. It is the default for a scene with `keypoints`.",
    )
    keypoints: int = option(
        2,
        "Places in the picture that the latent is made from. For a scene the default is as for "
        "`latent_size`.",
        ge=1,
        le=256,
    )
    encoder_width: int = option(24, "Channels in the encoder's first convolution.", ge=1, le=1024)
    encoder_depth: int = option(
        2,
        "Further convolutions for keypoints, each of which about doubles how far they see. With "
        "`curved` the default is 0.",
        ge=0,
        le=5,
        in_weights=True,
    )
    encoder_turns: int = option(1, "Gradient steps in an update of the encoder.", ge=1, le=64)
    encoder_batch_size: int = option(4, "Transitions in a step of the encoder.", ge=2, le=4096)
    encoder_learning_rate: float = option(7e-3, "Adam's first rate for the encoder.", gt=0)
    encoder_updates: int = option(2500, "Updates of the encoder, which begin each round.", ge=1)
    control_updates: int = option(2500, "Updates of the distance, which end each round.", ge=2)
    aligned_fraction: float = option(
        0.5, "The share of all steps in aligned episodes, replays counted.", gt=0, le=1
    )
    motion_weight: float = option(
        1.0, "The weight of the loss that holds keypoints to what moves.", ge=0
    )
    alignment_weight: float = option(
        0.2, "The weight of the loss that makes two views agree.", ge=0
    )
    temporal_weight: float = option(
        0.1, "The weight of the encoder's InfoNCE loss on next states.", ge=0
    )
    sketch_weight: float = option(
        1.0, "The weight of the loss that brings objects into the latent.", ge=0
    )
    volume_weight: float = option(
        0.5, "The weight of the loss that fills a curved latent's axes.", ge=0
    )

    @property
    def sees_object(self) -> bool:
        return self.quasimetric and self.controller == "actor"

    @property
    def holds_tool(self) -> bool:
        return self.tool and self.sees_object and self.keypointed

    @property
    def body_size(self) -> int:
        """Of the latent, whose rest is about the object and the tool."""
        return self.latent_size - OBJECT * self.sees_object - WITH_TOOL * self.holds_tool

    @property
    def keypointed(self) -> bool:
        return self.encoder in ("auto", "keypoints", "pretrained")

    @property
    def redraws(self) -> bool:
        """The matte comes from aligned views, and `pose` has textures of its own."""
        return self.redraw and self.alignment and self.encoder != "pose"

    @property
    def surveys(self) -> bool:
        return self.redraws or self.sees_object or (self.camera_shift > 0 and self.keypointed)
