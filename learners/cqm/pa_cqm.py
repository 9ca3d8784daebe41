"""`pa-cqm`: `cqm` on the latents of an aligned keypoint encoder. See docs/methods/pa-cqm.md."""

from dataclasses import fields, make_dataclass, replace
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from farreach.core.batches import Request
from farreach.core.errors import InputError
from farreach.core.interface.reading import Interface
from farreach.core.policy import Collection
from farreach.core.task import TaskSpec
from farreach.learners.base.method import Batches, Context, Method, Phase, TaskFacts
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm import curved
from farreach.learners.cqm.config import LOW_LEVEL_KEYS, low_level_config
from farreach.learners.cqm.method import CQM
from farreach.learners.cqm.pa_cqm_agent import PictureAgent
from farreach.learners.cqm.pa_cqm_config import PACQMConfig
from farreach.learners.encoders.decoder import CoarseDecoder
from farreach.learners.encoders.keypoints import KeypointEncoder
from farreach.learners.encoders.pose import PoseEncoder
from farreach.learners.losses import keypoint as keypoint_losses
from farreach.learners.networks.layers import centred
from farreach.learners.sac.hindsight import SAC, SACConfig

_ALIGNMENT_DELAY = 200  # updates before that loss begins, and over which it then rises
_GRADIENT_LIMIT = 2.0  # a keypoint that jumps to a decoy gives a hundred times the usual gradient
_SLOWNESS_WEIGHT = 0.05  # which sets the scale of an object's coordinates near a step's
_LONGEST_STEP = 4.0  # in any coordinate of the latent; a longer one is a mistake of the encoder
_OF_KEYPOINTS = ("latent_size", "keypoints", "curved")  # an arm with any of these set keeps them
_FOR_HINGES: dict[str, Any] = {"curved": True, "encoder_updates": 1500, "alignment_weight": 0.02}
_FOR_POSES: dict[str, Any] = {
    "encoder": "pose",
    "encoder_updates": 3800,
    "control_updates": 200,
    "encoder_batch_size": 32,
    "encoder_learning_rate": 3e-3,
    "alignment_weight": 0.1,
}
_SAC = SACConfig(noise_correlation=0.95, waves=47)
_SAC_KEYS = LOW_LEVEL_KEYS | {"batch_size", "learning_rate", "noise_correlation"}  # of cqm's


def _on_latents(config: PACQMConfig, spec: TaskSpec) -> TaskSpec:
    latents = replace(spec, observation_shape=(config.latent_size,), goal_shape=None, pixels=False)
    servos = spec.servos if config.encoder == "pose" else None
    return replace(latents, interface=Interface(), servos=servos)


def _facts_on_latents(config: PACQMConfig, facts: TaskFacts) -> TaskFacts:
    return TaskFacts(_on_latents(config, facts.spec), facts.offline)


def _encoder(config: PACQMConfig, spec: TaskSpec) -> KeypointEncoder | PoseEncoder:
    if config.encoder == "pose":
        return PoseEncoder(spec.observation_shape, config.encoder_width, config.latent_size)
    sizes = config.encoder_width, config.keypoints, config.latent_size
    return KeypointEncoder(spec.observation_shape, *sizes)


class PACQM(Method[PACQMConfig]):
    """`cqm` on the keypoints that an encoder finds in pictures."""

    Config = PACQMConfig
    OnLatents: ClassVar[type[CQM]] = CQM
    policy: PictureAgent

    def __init_subclass__(cls) -> None:
        """A subclass that names its own `OnLatents` has that method's keys too."""
        if not issubclass(cls.Config, cls.OnLatents.Config):
            # Named so that pickle finds it.
            names = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.Config"}
            bases = (cls.OnLatents.Config, cls.Config)
            cls.Config = make_dataclass("Config", [], bases=bases, frozen=True)  # type: ignore[assignment]
            for name, value in names.items():
                setattr(cls.Config, name, value)

    def __init__(self, config: PACQMConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context)
        self.policy = self.build_policy(config, spec)
        rounds, rest = divmod(context.updates, config.encoder_updates + config.control_updates)
        encoder_total = rounds * config.encoder_updates + min(rest, config.encoder_updates)
        inner, inner_config, seen = self._inner(config, spec)
        own_budget = replace(context, updates=max(1, context.updates - encoder_total))
        self.on_latents = inner(inner_config, seen, own_budget)
        self.policy.on_latents = self.on_latents.policy
        self.encoder = _encoder(config, spec)
        # Coordinates beyond those that actions drive are for objects.
        objects = config.latent_size > spec.action_size
        self.decoder = CoarseDecoder(spec, config.latent_size) if objects else None
        self.optimiser = Optimiser(
            [*self.encoder.parameters(), *(self.decoder.parameters() if self.decoder else ())],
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
        if config.encoder == "pose":
            if not spec.servos or config.latent_size != spec.action_size:
                raise InputError(
                    "agent.encoder=pose is for an arm with position servos, and a latent_size of "
                    "one for each. Leave both keys out."
                )
        elif not spec.action_size <= config.latent_size <= 2 * config.keypoints:
            raise InputError(
                f"agent.latent_size is {config.latent_size}. Make it at least the action's "
                f"{spec.action_size} dimensions, and at most twice agent.keypoints."
            )
        inner, inner_config, seen = cls._inner(config, spec)
        agent = curved.CurvedAgent if config.curved else PictureAgent
        return agent(spec, _encoder(config, spec), inner.build_policy(inner_config, seen))

    @classmethod
    def derived_keys(cls, config: PACQMConfig, facts: TaskFacts) -> dict[str, Any]:
        derived: dict[str, Any] = {"encoder": "keypoints"}
        usual, spec = PACQMConfig(), facts.spec
        shaped = any(getattr(config, key) != getattr(usual, key) for key in _OF_KEYPOINTS)
        suited = spec.servos and config.quasimetric and not shaped
        if config.encoder == "pose" or (config.encoder == "auto" and suited):
            derived = _FOR_POSES | {"latent_size": spec.action_size}
            config = replace(config, encoder="pose")
        elif spec.pose_size:
            size = max(spec.pose_size, spec.action_size)
            derived |= _FOR_HINGES | {"latent_size": size, "keypoints": size}
        if config.quasimetric:
            seen = _facts_on_latents(config, facts)
            derived |= cls.OnLatents.derived_keys(config, seen)
        return derived

    @classmethod
    def idle_keys(cls, config: PACQMConfig, facts: TaskFacts) -> dict[str, str]:
        if config.quasimetric:
            seen = _facts_on_latents(config, facts)
            idle = cls.OnLatents.idle_keys(config, seen)
            idle["rest"] = "pa-cqm always slows down at its goal"
        else:
            unread = {field.name for field in fields(cls.OnLatents.Config)} - _SAC_KEYS
            idle = dict.fromkeys(unread, "agent.quasimetric is false")
            idle |= facts.unless_exploring("noise_correlation")
            if config.low_level_learning_rate:
                idle["learning_rate"] = "agent.low_level_learning_rate is set"
        if not config.alignment:
            idle["aligned_fraction"] = "agent.alignment is false"
        if config.encoder == "pose":
            unread = {"curved", "keypoints", "motion_weight", "temporal_weight"}
            idle |= dict.fromkeys(unread, "agent.encoder is pose")
        if not config.curved:
            idle["volume_weight"] = "agent.curved is false"
        if config.latent_size <= facts.spec.action_size:
            idle["sketch_weight"] = "agent.latent_size leaves no coordinate for an object"
        return idle

    @classmethod
    def _inner(cls, config: PACQMConfig, spec: TaskSpec) -> tuple[type[Method[Any]], Any, TaskSpec]:
        """The method for states that acts on latents, its config, and the task as it sees it."""
        if config.quasimetric:
            return cls.OnLatents, replace(config, rest=False), _on_latents(config, spec)
        return SAC, low_level_config(config, _SAC), _on_latents(config, spec)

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
        # It calibrates once: the action loss holds the latent's scale from round to round.
        first = update == config.encoder_updates
        inner = self.on_latents.phase(0 if first else 1)
        requests = {name: replace(each, latents=True) for name, each in inner.requests.items()}
        until = update + 1 if first else (done + 1) * length
        return Phase(inner.name, until, requests, partial(_update_on_latents, inner), done + 1)

    def end_phase(self, phase: Phase) -> None:
        # A run that ends here keeps the encoder that its policy was trained on.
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
        if isinstance(self.encoder, PoseEncoder):
            own = self.encoder.losses(pictures, steps["action"][:, 0], self.context.generator)
            self.optimiser.minimise(own["action"] + config.alignment_weight * own["alignment"])
            return {name: loss.detach() for name, loss in own.items()}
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
        if self.decoder:
            losses["sketch"] = self.decoder.loss(latents, pictures, steps["domain"])
        if config.curved:
            losses["volume"] = curved.volume_loss(latents, group)
        elif self.decoder:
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


def _update_on_latents(phase: Phase, batches: Batches) -> dict[str, Tensor]:
    """A transition that jumps is made to stay put, or it would be a tunnel through the walls."""

    def mended(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        for field in batch.keys() & {"next_observation", "next_achieved"}:
            jump = (batch[field] - batch["observation"]).abs().amax(dim=1, keepdim=True)
            batch[field] = batch[field].where(jump <= _LONGEST_STEP, batch["observation"])
        return batch

    return dict(phase.update({name: mended(dict(batch)) for name, batch in batches.items()}))
