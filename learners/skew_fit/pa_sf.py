"""`pa-sf` and its ablations: Skew-Fit with an encoder that is aligned across domains.

After "Learning Domain Invariant Representations in Goal-conditioned Block MDPs".
"""

from dataclasses import replace
from typing import ClassVar

from torch import Tensor

from farreach.core.batches import Request, Source
from farreach.core.errors import InputError
from farreach.core.policy import Collection
from farreach.core.task import TaskSpec
from farreach.learners.base.method import Batches, Context
from farreach.learners.losses.alignment import KernelFeatures, diff_loss, mmd_loss
from farreach.learners.skew_fit.config import SkewFitConfig
from farreach.learners.skew_fit.method import DecodingAgent, SkewFit, Terms

_ALIGNED_KEYS = {"aligned_fraction", "aligned_batch_size"}
_LOSS_KEYS = {"mmd_weight", "mmd_ramp", "diff_weight", "alignment_form"}


class NoAlignmentLoss(SkewFit):
    """The paper's "w/o MD": only the decoder is told the domain."""

    conditioned = True


class PASF(NoAlignmentLoss):
    aligned: ClassVar[bool] = True  # MMD compares views of the same states
    with_diff: ClassVar[bool] = True
    keys = SkewFit.keys | _ALIGNED_KEYS | _LOSS_KEYS

    def __init__(self, config: SkewFitConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context)
        self.kernel = KernelFeatures(config.latent_size)

    @classmethod
    def build_policy(cls, config: SkewFitConfig, spec: TaskSpec) -> DecodingAgent:
        policy = super().build_policy(config, spec)
        if spec.domains < 2:
            raise InputError(
                "PA-SF aligns two training domains or more, and this task has one. "
                "Add a training domain, or use method=skew-fit."
            )
        return policy

    @classmethod
    def collection(cls, config: SkewFitConfig) -> Collection:
        fraction = config.aligned_fraction if cls.aligned else 0.0
        return replace(super().collection(config), aligned_fraction=fraction)

    def vae_requests(self, source: Source) -> dict[str, Request]:
        requests = super().vae_requests(source)
        if self.aligned:
            size = self.config.aligned_batch_size
            requests["aligned"] = Request(size, ("observation",), "aligned")
        return requests

    def latent_losses(self, latents: Tensor, batches: Batches) -> Terms:
        config, gather = self.config, self.context.group.gather
        squared = config.alignment_form == "paper"
        # Each is (batch, domains, latent size), over all learners.
        views = replayed = self.gathered(latents)
        if self.aligned:
            tuples = batches["aligned"]["observation"]
            views = gather(self.encoder(tuples.flatten(0, 1))[0].unflatten(0, tuples.shape[:2]))
        # A constant encoder satisfies MMD, and nothing resists it until the decoder uses latents.
        ramp = ((self.optimiser.steps[0] + 1) / (config.mmd_ramp + 1)).clamp(max=1)
        losses: Terms = {"mmd": (ramp * config.mmd_weight, mmd_loss(views, self.kernel, squared))}
        if self.with_diff:
            losses["diff"] = config.diff_weight, diff_loss(replayed if squared else views, squared)
        return losses


class NoDiff(PASF):
    """The paper's "w/o D"."""

    with_diff = False
    keys = PASF.keys - {"diff_weight"}


class Unaligned(PASF):
    """The paper's "w/o AS": MMD compares whatever states each domain happened to visit."""

    aligned = False
    keys = PASF.keys - _ALIGNED_KEYS
