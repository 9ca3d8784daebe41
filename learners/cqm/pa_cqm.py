"""`pa-cqm`: `cqm` on the latents of an aligned keypoint encoder. docs/pa-cqm.md explains it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from farreach.core.batches import Request
from farreach.core.errors import InputError
from farreach.core.options import option
from farreach.core.policy import Collection
from farreach.core.task import TaskSpec
from farreach.learners.base.method import Batches, Context, Method, Phase
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm import curved
from farreach.learners.cqm.agent import CQMAgent
from farreach.learners.cqm.method import CQM, CQMConfig, plans_on_states
from farreach.learners.cqm.pa_cqm_agent import PictureAgent
from farreach.learners.encoders.decoder import Sketcher
from farreach.learners.encoders.keypoints import KeypointEncoder
from farreach.learners.losses import keypoint as keypoint_losses
from farreach.learners.networks.layers import centred
from farreach.learners.sac.hindsight import SAC, SACConfig

_ALIGNMENT_DELAY = 200  # updates before that loss begins, and over which it then rises
_GRADIENT_LIMIT = 2.0  # a keypoint that jumps to a decoy gives a hundred times the usual gradient
_SLOWNESS_WEIGHT = 0.05  # which sets the scale of an object's coordinates near a step's
_LONGEST_STEP = 4.0  # in any coordinate of the latent; a longer one is a mistake of the encoder


@dataclass(frozen=True)
class PACQMConfig(CQMConfig):
    alignment: bool = option(
        True, "Off: no aligned episodes, so the encoder sees one view of each."
    )
    quasimetric: bool = option(True, "Off: `sac` acts on the latents, in place of `cqm`.")
    latent_size: int = option(
        2, "The task's degrees of freedom; at least the action's dimensions.", ge=1, le=64
    )
    curved: bool = option(
        False,
        "Where an action moves things depends on the pose, as with hinges. Give each hinge two "
        "coordinates of `latent_size`.",
    )
    keypoints: int = option(2, "Places in the picture that the latent is made from.", ge=1, le=256)
    encoder_width: int = option(24, "Channels in the encoder's first convolution.", ge=1, le=1024)
    encoder_batch_size: int = option(8, "Transitions in an update of the encoder.", ge=2, le=4096)
    encoder_learning_rate: float = option(1e-2, "Adam's first rate for the encoder.", gt=0)
    encoder_updates: int = option(2500, "Updates of the encoder, which begin each round.", ge=1)
    control_updates: int = option(2500, "Updates of the distance, which end each round.", ge=2)
    aligned_fraction: float = option(
        0.5, "The share of all steps in aligned episodes, replays counted.", gt=0, le=1
    )
    motion_weight: float = option(1.0, "Of the loss that holds keypoints to what moves.", ge=0)
    alignment_weight: float = option(0.2, "Of the loss that makes two views agree.", ge=0)
    temporal_weight: float = option(0.1, "Of the encoder's InfoNCE loss on next states.", ge=0)
    sketch_weight: float = option(1.0, "Of the loss that brings objects into the latent.", ge=0)
    volume_weight: float = option(0.5, "Of the loss that fills a curved latent's axes.", ge=0)
    noise_correlation: float = option(0.95, "Of exploration, from step to step.", ge=0, le=1)


def _pilot(config: PACQMConfig, spec: TaskSpec) -> tuple[type[Method[Any]], Any, TaskSpec]:
    """The method for states that acts on latents, with its config and the task as it sees it."""
    seen = replace(spec, observation_shape=(config.latent_size,), pixels=False)
    if config.quasimetric:
        return CQM, config, seen
    return (
        SAC,
        SACConfig(
            batch_size=config.batch_size, noise_correlation=config.noise_correlation, waves=47
        ),
        seen,
    )


def _encoder(config: PACQMConfig, spec: TaskSpec) -> KeypointEncoder:
    sizes = config.encoder_width, config.keypoints, config.latent_size
    return KeypointEncoder(spec.observation_shape, *sizes)


class PACQM(Method[PACQMConfig]):
    Config = PACQMConfig
    policy: PictureAgent

    def __init__(self, config: PACQMConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context)
        self.policy = self.build_policy(config, spec)
        rounds, rest = divmod(context.updates, config.encoder_updates + config.control_updates)
        encoder_total = rounds * config.encoder_updates + min(rest, config.encoder_updates)
        pilot, pilot_config, seen = _pilot(config, spec)
        own_budget = replace(context, updates=max(1, context.updates - encoder_total))
        self.pilot = pilot(pilot_config, seen, own_budget)
        self.policy.pilot = self.pilot.policy
        self.encoder = _encoder(config, spec)
        # Coordinates beyond those that actions drive are for objects.
        objects = config.latent_size > spec.action_size
        self.sketcher = Sketcher(spec, config.latent_size) if objects else None
        self.optimiser = Optimiser(
            [*self.encoder.parameters(), *(self.sketcher.parameters() if self.sketcher else ())],
            config.encoder_learning_rate,
            context.group,
            encoder_total,
            _GRADIENT_LIMIT,
        )

    @classmethod
    def build_policy(cls, config: PACQMConfig, spec: TaskSpec) -> PictureAgent:
        if not spec.pixels or spec.goal_shape is not None:
            raise InputError(
                "pa-cqm needs pictures as observations and goals. For states, use method=cqm."
            )
        if spec.discrete:
            raise InputError(
                "pa-cqm needs continuous actions. With discrete ones, give goals as coordinates "
                "and use method=cqm."
            )
        if config.alignment and spec.domains < 2:
            raise InputError(
                "pa-cqm aligns two training domains or more, and this task has one. "
                "Add a training domain, or set agent.alignment=false."
            )
        if not spec.action_size <= config.latent_size <= 2 * config.keypoints:
            raise InputError(
                f"agent.latent_size is {config.latent_size}. Make it at least the action's "
                f"{spec.action_size} dimensions, and at most twice agent.keypoints."
            )
        pilot, pilot_config, seen = _pilot(config, spec)
        if config.quasimetric and not plans_on_states(seen):
            raise InputError(
                f"pa-cqm tries every corner of the action box, and {spec.action_size} dimensions "
                "are too many. Set agent.quasimetric=false, or use method=pa-sf."
            )
        agent = curved.CurvedAgent if config.curved else PictureAgent
        policy = agent(spec, _encoder(config, spec), pilot.build_policy(pilot_config, seen))
        if isinstance(policy.pilot, CQMAgent):
            policy.pilot.persistence = config.noise_correlation
        return policy

    @classmethod
    def collection(cls, config: PACQMConfig) -> Collection:
        fraction = config.aligned_fraction if config.alignment else 0.0
        return Collection(aligned_fraction=fraction, latent_size=config.latent_size)

    def phase(self, update: int) -> Phase:
        config = self.config
        length = config.encoder_updates + config.control_updates
        done = update // length  # rounds
        control_from = done * length + config.encoder_updates
        if update < control_from:
            steps = Request(
                config.encoder_batch_size,
                ("observation", "action", "next_observation", "domain"),
                "aligned" if config.alignment else "transitions",
            )
            return Phase("encoder", control_from, {"steps": steps}, self._update_encoder)
        # The pilot calibrates once: the action loss holds the latent's scale from round to round.
        first = update == config.encoder_updates
        inner = self.pilot.phase(0 if first else 1)
        requests = {name: replace(each, latents=True) for name, each in inner.requests.items()}
        until = update + 1 if first else (done + 1) * length
        return Phase(inner.name, until, requests, partial(_update_pilot, inner), done + 1)

    def end_phase(self, phase: Phase) -> None:
        # A run that ends here keeps the encoder that its pilot was trained on.
        if phase.name == "encoder" and phase.until < self.context.updates:
            self.policy.encoder.load_state_dict(self.encoder.state_dict())

    @torch.no_grad()
    def encode(self, pictures: Tensor, domains: Tensor) -> tuple[Tensor, Tensor]:
        latents = self.policy.encoder(pictures)
        return latents, torch.zeros_like(latents[:, 0])

    def _update_encoder(self, batches: Batches) -> dict[str, Tensor]:
        config, group = self.config, self.context.group
        steps = batches["steps"]
        if not config.alignment:
            steps = {field: values[:, None] for field, values in steps.items()}
        pictures = centred(torch.stack([steps["observation"], steps["next_observation"]], dim=2))
        pair = keypoint_losses.repainted_pair(pictures, self.context.generator)
        # The second view is moved by a pixel, which teaches places finer than a cell.
        pair[1] = pair[1].roll((1, 1), dims=(2, 3))
        log_heat, places = (
            found.unflatten(0, pair.shape[:3]) for found in self.encoder.locate(pair.flatten(0, 2))
        )
        places = torch.stack([places[0], places[1] - 1])
        latents = self.encoder.latents(places)  # (view, row, time, size)
        driven = latents if config.curved else latents[..., : self.spec.action_size]
        action_loss = keypoint_losses.action_loss
        if config.curved:
            action_loss = partial(curved.stretch_loss, group=group)
        rows = group.rows(pictures)
        losses = {
            "motion": keypoint_losses.motion_loss(
                log_heat, keypoint_losses.shared_motion(pictures)
            ),
            "action": action_loss(driven, steps["action"][:, 0]),
            "alignment": keypoint_losses.soft_norm(places[0] - places[1]).mean(),
            "temporal": keypoint_losses.temporal_infonce(
                driven[0, :, 0], group.gather(driven[1, :, 1]), rows
            ),
        }
        if self.sketcher:
            losses["sketch"] = self.sketcher.loss(latents, pictures, steps["domain"])
        if config.curved:
            losses["volume"] = curved.volume_loss(latents, group)
        elif self.sketcher:
            losses["slowness"] = latents[..., self.spec.action_size :].diff(dim=2).square().mean()
        # Keypoints that stand still are aligned too, so they must first find something that moves.
        ramp = (self.optimiser.steps[0] / _ALIGNMENT_DELAY - 1).clamp(0, 1)
        weights: dict[str, float | Tensor] = {
            "motion": config.motion_weight,
            "alignment": ramp * config.alignment_weight,
            "temporal": config.temporal_weight,
            # A sketch is first served by a limb's centre, which is the same in several poses.
            "sketch": config.sketch_weight * (ramp if config.curved else 1),
            "volume": ramp * config.volume_weight,
            "slowness": _SLOWNESS_WEIGHT,
        }
        terms = [weights.get(name, 1.0) * loss for name, loss in losses.items()]
        self.optimiser.minimise(torch.stack(terms).sum())
        return {name: loss.detach() for name, loss in losses.items()}


def _update_pilot(phase: Phase, batches: Batches) -> dict[str, Tensor]:
    """A transition that jumps is made to stay put, or it would be a tunnel through the walls."""

    def mended(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        for field in batch.keys() & {"next_observation", "next_achieved"}:
            jump = (batch[field] - batch["observation"]).abs().amax(dim=1, keepdim=True)
            batch[field] = batch[field].where(jump <= _LONGEST_STEP, batch["observation"])
        return batch

    return dict(phase.update({name: mended(dict(batch)) for name, batch in batches.items()}))
