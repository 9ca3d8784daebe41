"""`pa-cqm`: `cqm` on the latents of an aligned keypoint encoder. See docs/methods/pa-cqm.md."""

from collections.abc import Callable
from dataclasses import fields, make_dataclass, replace
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from farreach.core.batches import Request, Source
from farreach.core.errors import InputError
from farreach.core.interface.reading import Interface
from farreach.core.policy import Collection
from farreach.core.task import TaskSpec
from farreach.learners.base.method import Batches, Context, Method, Phase, TaskFacts
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm.config import LOW_LEVEL_KEYS, low_level_config
from farreach.learners.cqm.controller import Losses
from farreach.learners.cqm.controllers.actor import SIGHTED
from farreach.learners.cqm.method import CQM
from farreach.learners.cqm.pictures import curved
from farreach.learners.cqm.pictures.agent import ObjectAgent, PictureAgent
from farreach.learners.cqm.pictures.config import PACQMConfig
from farreach.learners.cqm.pictures.encoders import build_encoder
from farreach.learners.cqm.pictures.teaching import TIMES, Teacher
from farreach.learners.encoders.decoder import CoarseDecoder
from farreach.learners.encoders.keypoints import OBJECT, WITH_TOOL
from farreach.learners.sac.hindsight import SAC, SACConfig

_SURVEYED = 192  # transitions
_FLICKER = 0.3  # pixels
_HIDDEN = 0.5  # the share in sight below which an object's place is a guess
_GRADIENT_LIMIT = 2.0  # a keypoint that jumps to a decoy gives a hundred times the usual gradient
_LONGEST_STEP = 4.0  # in any coordinate of the latent; a longer one is a mistake of the encoder
_OF_KEYPOINTS = ("latent_size", "keypoints", "curved")  # an arm with any of these set keeps them
_FOR_HINGES: dict[str, Any] = {
    "curved": True,
    "encoder_updates": 1500,
    "alignment_weight": 0.02,
    "redraw": False,
    "encoder_batch_size": 8,
    "encoder_learning_rate": 1e-2,
    "encoder_depth": 0,
}
_FOR_OBJECTS: dict[str, Any] = {
    "keypoints": 3,
    "motion_weight": 0.1,
    "aligned_fraction": 0.1,
    "encoder_updates": 300,
    "encoder_turns": 8,
    "control_updates": 2000,
}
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
    goal = (OBJECT,) if config.sees_object else None
    latents = replace(spec, observation_shape=(config.latent_size,), goal_shape=goal, pixels=False)
    servos = spec.servos if config.encoder == "pose" else None
    return replace(latents, interface=Interface(), servos=servos)


def _facts_on_latents(config: PACQMConfig, facts: TaskFacts) -> TaskFacts:
    return TaskFacts(_on_latents(config, facts.spec), facts.offline)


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
        self.encoder, self.teacher = build_encoder(config, spec), Teacher(config, spec, context)
        self.encoder.load_pretrained()
        body = config.body_size
        self.decoder = CoarseDecoder(spec, body) if body > spec.action_size else None
        trained = [*self.encoder.parameters(), *(self.decoder.parameters() if self.decoder else ())]
        self.optimiser = Optimiser(
            [each for each in trained if each.requires_grad],
            config.encoder_learning_rate,
            context.group,
            config.encoder_turns * encoder_total,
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
        if config.sees_object and not (config.alignment and config.encoder != "pose"):
            raise InputError(
                "agent.controller=actor finds the object in aligned views, and not with "
                "agent.encoder=pose. Leave agent.alignment and agent.encoder out."
            )
        if config.encoder == "pose":
            if not spec.servos or config.latent_size != spec.action_size:
                raise InputError(
                    "agent.encoder=pose is for an arm with position servos, and a latent_size of "
                    "one for each. Leave both keys out."
                )
        elif config.body_size < spec.action_size:
            raise InputError(
                f"agent.latent_size is {config.latent_size}. Make it at least the action's "
                f"{spec.action_size} dimensions{', and two for the object' * config.sees_object}"
                f"{' and three for the tool' * config.holds_tool}."
            )
        elif config.keypointed and config.body_size > 2 * config.keypoints:
            raise InputError(
                f"agent.latent_size is {config.latent_size}, and the body's part of it can be at "
                "most twice agent.keypoints. Raise that."
            )
        inner, inner_config, seen = cls._inner(config, spec)
        agent = curved.CurvedAgent if config.curved else PictureAgent
        agent = ObjectAgent if config.sees_object else agent
        return agent(spec, build_encoder(config, spec), inner.build_policy(inner_config, seen))

    @classmethod
    def derived_keys(cls, config: PACQMConfig, facts: TaskFacts) -> dict[str, Any]:
        usual, spec = PACQMConfig(), facts.spec
        derived: dict[str, Any] = {"encoder": "keypoints", "latent_size": max(2, spec.action_size)}
        shaped = any(getattr(config, key) != getattr(usual, key) for key in _OF_KEYPOINTS)
        suited = spec.servos and config.quasimetric and not shaped and not config.sees_object
        if config.encoder == "pose" or (config.encoder == "auto" and suited):
            derived = _FOR_POSES | {"latent_size": spec.action_size}
            config = replace(config, encoder="pose")
        elif config.sees_object:
            size = spec.action_size + config.latent_size - config.body_size
            derived |= _FOR_OBJECTS | {"latent_size": size}
        elif spec.pose_size:
            size = max(spec.pose_size, spec.action_size)
            derived |= _FOR_HINGES | {"latent_size": size, "keypoints": size}
        if config.quasimetric:
            seen = _facts_on_latents(config, facts)
            derived |= cls.OnLatents.derived_keys(config, seen)
            derived.pop("contrast_weight", None)  # only on states is it known to earn nothing
        return derived

    @classmethod
    def idle_keys(cls, config: PACQMConfig, facts: TaskFacts) -> dict[str, str]:
        if config.quasimetric:
            seen = _facts_on_latents(config, facts)
            idle = cls.OnLatents.idle_keys(config, seen)
            own = "pa-cqm always slows down at its goal"
            idle |= dict.fromkeys(("rest", "final_approach"), own)
        else:
            unread = {field.name for field in fields(cls.OnLatents.Config)} - _SAC_KEYS
            idle = dict.fromkeys(unread, "agent.quasimetric is false")
            idle |= facts.unless_exploring("noise_correlation")
            if config.low_level_learning_rate:
                idle["learning_rate"] = "agent.low_level_learning_rate is set"
        if not config.alignment:
            idle |= dict.fromkeys(("aligned_fraction", "redraw"), "agent.alignment is false")
        unread = set() if config.encoder == "pretrained" else {"backbone"}
        if not config.keypointed:
            unread |= {"keypoints", "motion_weight", "encoder_depth", "camera_shift", "tool"}
            pose = {"curved", "temporal_weight", "redraw"}
            unread |= pose if config.encoder == "pose" else {"encoder_width"}
        idle |= dict.fromkeys(unread, f"agent.encoder is {config.encoder}")
        if not config.sees_object:
            idle["tool"] = "agent.controller is not actor"
        if not config.curved:
            idle["volume_weight"] = "agent.curved is false"
        if config.body_size <= facts.spec.action_size:
            idle["sketch_weight"] = "agent.latent_size leaves no further coordinate"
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
            source: Source = "aligned" if config.alignment else "transitions"
            if update == 0 and config.surveys:
                return Phase(
                    "survey", 1, {"steps": Request(_SURVEYED, TIMES, source)}, self._survey
                )
            rows = config.encoder_turns * config.encoder_batch_size
            steps = Request(rows, (*self.teacher.times, "action", "domain"), source)
            return Phase("encoder", control_from, {"steps": steps}, self._update_encoder)
        # It calibrates once: the action loss holds the latent's scale from round to round.
        first = update == config.encoder_updates
        inner = self.on_latents.phase(0 if first else 1)
        requests = {name: replace(each, latents=True) for name, each in inner.requests.items()}
        until = update + 1 if first else (done + 1) * length
        return Phase(inner.name, until, requests, partial(self._update_on_latents, inner), done + 1)

    def end_phase(self, phase: Phase) -> None:
        # A run that ends here keeps the encoder that its policy was trained on.
        if phase.name == "encoder" and phase.until < self.context.updates:
            self.policy.encoder.load_state_dict(self.encoder.state_dict())
            if isinstance(self.policy, ObjectAgent):
                self.policy.sighted.fill_(True)

    @torch.no_grad()
    def encode(self, pictures: Tensor, domains: Tensor) -> tuple[Tensor, Tensor]:
        latents = self.policy.encoder(pictures)
        return latents, torch.zeros_like(latents[:, 0])

    def _survey(self, batches: Batches) -> Losses:
        self.teacher.survey(batches["steps"], self.encoder)
        return {}

    def _update_encoder(self, batches: Batches) -> Losses:
        turns = self.config.encoder_turns
        for turn in range(turns):
            steps = {field: values[turn::turns] for field, values in batches["steps"].items()}
            losses = self.teacher.losses(self.encoder, self.decoder, steps)
            self.optimiser.minimise(self.teacher.total(losses, self.optimiser.steps[0]))
        return {name: loss.detach() for name, loss in losses.items()}

    def _update_on_latents(self, phase: Phase, batches: Batches) -> Losses:
        config = self.config
        mended: Callable[[dict[str, Tensor]], dict[str, Tensor]] = (
            partial(_of_object, tool=config.holds_tool) if config.sees_object else _without_jumps
        )
        return dict(phase.update({name: mended(dict(batch)) for name, batch in batches.items()}))


def _without_jumps(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """A transition that jumps is made to stay put, or it would be a tunnel through the walls."""
    for field in batch.keys() & {"next_observation", "next_achieved"}:
        jump = (batch[field] - batch["observation"]).abs().amax(dim=1, keepdim=True)
        batch[field] = batch[field].where(jump <= _LONGEST_STEP, batch["observation"])
    return batch


def _of_object(batch: dict[str, Tensor], tool: bool) -> dict[str, Tensor]:
    """Goals are the object's places. Its keypoint flickers as the body passes, which is no move."""
    goals = batch.keys() & {"achieved", "next_achieved", "future_achieved", "desired"}
    places = {field: batch[field][:, -OBJECT:] for field in goals}
    moved = (places["next_achieved"] - places["achieved"]).norm(dim=1, keepdim=True) > _FLICKER
    places["next_achieved"] = places["next_achieved"].where(moved, places["achieved"])
    if not tool:
        return batch | places
    now, then, later = (
        batch[field][:, -OBJECT - WITH_TOOL, None] > _HIDDEN
        for field in ("achieved", "next_achieved", "future_achieved")
    )
    places["future_achieved"] = places["future_achieved"].where(later, places["achieved"])
    return batch | places | {SIGHTED: torch.cat([now, then], dim=1)}
