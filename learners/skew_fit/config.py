"""The keys that PA-SF, its ablations and its baselines share, so that one preset serves all."""

from dataclasses import dataclass
from typing import Literal

from farreach.core.options import option
from farreach.learners.sac.agent import SoftControlConfig


@dataclass(frozen=True)
class SkewFitConfig(SoftControlConfig):
    latent_size: int = option(
        8,
        "Dimensions of the latent. For a scene the default is at least two for each hinge that "
        "moves, and one for each slide.",
        ge=1,
        le=1024,
    )
    beta: float = option(0.625, "The KL term's weight, beside a picture's summed error.", ge=0)
    backdrop: bool = option(
        False, "The decoder adds a learned picture, one for each domain that it is told of."
    )
    vae_batch_size: int = option(32, "Pictures from each domain in a VAE update.", ge=1)
    vae_learning_rate: float = option(1e-3, "Adam's rate for the VAE.", gt=0)
    skew: float = option(-0.1, "Goals are drawn by their density to this power.", ge=-1, le=0)
    density_samples: int = option(10, "Latents decoded to estimate a density.", ge=1, le=1000)

    early_epochs: int = option(10, "Epochs that start with `early_vae_updates`.", ge=1)
    early_vae_updates: int = option(1000, "VAE updates in an early epoch.", ge=1)
    vae_updates: int = option(200, "VAE updates in each later epoch.", ge=0)
    control_updates: int = option(1500, "SAC updates, which end each epoch.", ge=1)

    aligned_fraction: float = option(
        0.15, "With aligned sampling: its share of all steps, replays counted.", gt=0, le=1
    )
    aligned_batch_size: int = option(32, "With aligned sampling: tuples in a VAE update.", ge=2)
    mmd_weight: float = option(31.25, "With the MMD loss: its weight.", ge=0)
    mmd_ramp: int = option(0, "VAE updates over which `mmd_weight` rises from zero.", ge=0)
    diff_weight: float = option(0.003125, "With the DIFF loss: its weight.", ge=0)
    alignment_form: Literal["released", "paper"] = option(
        "released",
        "`paper` squares MMD and DIFF, and takes DIFF from replay. The default weights suit "
        "`released`, the form in the authors' code.",
    )

    shift: int = option(2, "`skew-fit-rad`: the most pixels that a picture moves.", ge=0, le=24)
    cutout: float = option(
        0.3, "`skew-fit-rad`: a coloured box's longest side, as a share of the picture.", ge=0, le=1
    )
    jitter: float = option(
        0.2, "`skew-fit-rad`: the most that a channel's contrast and level change.", ge=0, le=1
    )

    reward_scale: float = option(10.0, "`misa`, `dbc`: reward lost for a unit of distance.", gt=0)
    reward_weight: float = option(30.0, "`misa`: the weight of the reward model's error.", ge=0)
    confusion_weight: float = option(3.0, "`misa`: the weight of the classifier's entropy.", ge=0)


VARIANT_KEYS = frozenset(
    {
        *("beta", "backdrop", "skew", "density_samples", "replay_goals"),
        *("aligned_fraction", "aligned_batch_size", "mmd_weight", "mmd_ramp", "alignment_form"),
        *("diff_weight", "shift", "cutout", "jitter"),
        *("reward_scale", "reward_weight", "confusion_weight"),
    }
)
"""Those that not every method of the family reads."""
