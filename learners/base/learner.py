"""The update loop, which is the same for every method and every runtime."""

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from farreach.core.batches import Encoded, LatentVersion, Order, Replay, Request, Starved
from farreach.core.errors import RunError
from farreach.core.policy import LearnerState, Snapshot
from farreach.core.streams import draw_seed, stream
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import tensor
from farreach.learners.base.feed import Feed
from farreach.learners.base.group import Group
from farreach.learners.base.method import Batches, Context, Method, Phase
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.base.stepping import EagerStepper, GraphStepper

FETCH_BYTES = 32 * 2**20  # of pictures in one order
GOAL_POOL = 64  # pictures a domain in a snapshot


@dataclass(frozen=True)
class Recipe:
    """What every learner of a run is built from."""

    method: type[Method[Any]]
    config: Any
    spec: TaskSpec
    seed: int
    updates: int
    block: int
    start: Mapping[str, Array] = field(default_factory=dict, repr=False)  # another run's weights
    trained: bool = False  # they are those of the whole policy

    def build(self, group: Group, generator: torch.Generator) -> Method[Any]:
        with torch.random.fork_rng(devices=[]):  # layers draw their first weights from the global
            torch.default_generator.manual_seed(draw_seed(stream(self.seed, "weights")))
            context = Context(self.updates, group, generator, self.trained)
            method = self.method(self.config, self.spec, context)
        if self.start:
            method.load_state_dict({name: tensor(at) for name, at in self.start.items()}, False)
        return method

    def specimen(self) -> Method[Any]:
        """One to ask about its phases and its tensors, and not to train."""
        return self.build(Group(), torch.Generator())


@dataclass(frozen=True)
class Progress:
    updates: int
    losses: dict[str, float]
    snapshot: Snapshot | None  # from the first learner alone
    replay_seconds: float  # spent waiting for batches
    starved: bool  # every shard answered, and none held what a request needs
    seconds: float = 0.0  # that the block took in all


class Learner:
    def __init__(
        self,
        recipe: Recipe,
        state: LearnerState | None = None,
        group: Group | None = None,
        device: str = "cpu",
        incarnation: int = 0,
        prefetch: bool = False,
        threads: Callable[[], int] | None = None,
    ) -> None:
        """`threads` says how many an update on pictures may take. Others are too small to gain."""
        self._threads, self._own_threads = threads, torch.get_num_threads()
        self._recipe, self._group, self._incarnation = recipe, group or Group(), incarnation
        self._device = torch.device(device)
        # Distances are small differences of large embeddings, and TF32 keeps ten bits of those.
        torch.set_float32_matmul_precision("highest")
        self._generator = torch.Generator(self._device)
        self.method = recipe.build(self._group, self._generator)
        self.updates = state.updates if state else 0
        self._goals = state.goals if state else None
        if state:
            self.method.load_state_dict({name: tensor(at) for name, at in state.tensors.items()})
            last = self.method.phase(max(0, state.updates - 1))
            if last.until == state.updates:  # it may have been the run's end, and no longer be
                self.method.end_phase(last)
        self.method.to(self._device)
        self._feed = Feed(self._device, prefetch)
        graphed = self._device.type == "cuda" and self._group.size == 1
        self._stepper = GraphStepper(self._generator) if graphed else EagerStepper()

    def train(self, until: int, replay: Replay) -> Progress:
        """Update until that many are done, or replay starves. All learners call it together."""
        sums: dict[str, Tensor] = {}
        counts: Counter[str] = Counter()
        waited, starved, version = 0.0, False, None
        while self.updates < until:
            phase, order = self._plan(self.updates)
            if order.version:
                self._encode(replay, order.version)
            began = time.monotonic()
            batches, starved = self._take(replay, order)
            waited += time.monotonic() - began
            if batches is None:
                break
            end, version = self.updates + order.count, order.version
            if end < self._recipe.updates and (ahead := self._plan(end)[1]).version in (
                None,
                version,
            ):
                self._feed.expect(replay, ahead)
            self._seed("noise", self.updates, self._group.rank)
            if self._threads:
                heavy = any(_pictures(each, self._recipe.spec) for each in order.requests.values())
                torch.set_num_threads(self._threads() if heavy else self._own_threads)
            for name, total in self._run(phase, batches, order.count).items():
                sums[name] = sums[name] + total if name in sums else total
                counts[name] += order.count
            self.updates = end
            if end == phase.until:
                self.method.end_phase(phase)
        losses = self._checked({name: total / counts[name] for name, total in sums.items()})
        if self._group.rank > 0:
            return Progress(self.updates, losses, None, waited, starved)
        self._draw_goals(replay, version)
        return Progress(self.updates, losses, self.snapshot(), waited, starved)

    def scale_rates(self, share: float) -> None:
        for module in self.method.modules():
            if isinstance(module, Optimiser):
                module.share.fill_(share)

    def snapshot(self) -> Snapshot:
        return Snapshot(self.updates, _arrays(self.method.policy), self._goals)

    def state(self) -> LearnerState:
        return LearnerState(self.updates, _arrays(self.method), self._goals)

    def _run(self, phase: Phase, batches: Batches, count: int) -> Mapping[str, Tensor]:
        """Networks from another run keep the scales of input that they were trained with."""
        if phase.name != "calibrate" or not self._recipe.start:
            return self._stepper.run(phase, batches, count)
        state = self.method.state_dict()
        kept = {
            name: state[name].clone() for name in self._recipe.start if name.startswith("policy.")
        }
        sums = self._stepper.run(phase, batches, count)
        self.method.load_state_dict(kept, strict=False)
        return sums

    def _plan(self, update: int) -> tuple[Phase, Order]:
        """Orders end at multiples of the block, so that a resumed run cuts them alike."""
        recipe, phase = self._recipe, self.method.phase(update)
        requests = {
            name: replace(request, size=request.size // self._group.size)
            for name, request in phase.requests.items()
        }
        pictures = sum(_pictures(request, recipe.spec) for request in requests.values())
        fitting = FETCH_BYTES // max(1, pictures * math.prod(recipe.spec.observation_shape))
        end = min(phase.until, recipe.updates, (update // recipe.block + 1) * recipe.block)
        seed = draw_seed(stream(recipe.seed, "batches", update, self._group.rank))
        version = None
        if phase.encoder_version is not None:
            version = (self._incarnation, phase.encoder_version)
        return phase, Order(requests, min(end - update, max(1, fitting)), seed, version)

    def _take(self, replay: Replay, order: Order) -> tuple[Batches | None, bool]:
        """Either all learners get batches, or none does: each update needs them all."""
        try:
            batches, starved = self._feed.take(replay, order), False
        except Starved as error:
            batches, starved = None, error.everywhere
        return None if self._anyone(batches is None) else batches, starved

    def _anyone(self, flag: bool) -> bool:
        if self._group.size == 1:
            return flag
        return bool(self._group.mean(torch.tensor(float(flag), device=self._device)))

    @torch.no_grad()
    def _encode(self, replay: Replay, version: LatentVersion) -> None:
        for shard in replay.shards[self._group.rank :: self._group.size]:
            while rollouts := replay.scan(shard, version):
                encoded = []
                for rollout in rollouts:  # one by one, so that no latent depends on its company
                    self._seed("latents", version[1], rollout.ticket)
                    latents, log_weights = self.method.encode(
                        tensor(rollout.pictures).to(self._device),
                        tensor(rollout.domains).long().to(self._device),
                    )
                    encoded.append(Encoded(rollout.ticket, _array(latents), _array(log_weights)))
                if not replay.annotate(shard, version, encoded):
                    break
        self._anyone(False)  # wait for the shards that the others encode

    def _draw_goals(self, replay: Replay, version: LatentVersion | None) -> None:
        """Skewed while there are latents to skew by; the first pool is uniform."""
        recipe, domains = self._recipe, self._recipe.spec.domains
        if not recipe.method.collection(recipe.config).replay_goals:
            return
        if version is None and self._goals is not None:
            return
        request = Request(GOAL_POOL * domains, ("achieved",), "skewed", by_domain=True)
        seed = draw_seed(stream(recipe.seed, "goals", self.updates))
        try:
            pool = replay.fetch(Order({"pool": request}, 1, seed, version))["pool"]["achieved"][0]
        except Starved:
            return
        self._goals = pool.reshape(domains, GOAL_POOL, *pool.shape[1:])

    def _checked(self, losses: dict[str, Tensor]) -> dict[str, float]:
        """The block's one wait for the device. What fails here is never published or saved."""
        sums = (each.detach().sum() for each in self.method.parameters())
        weights = sum(sums, torch.zeros((), device=self._device))  # a method may have none
        values = self._group.mean(torch.stack([*losses.values(), weights])).tolist()
        named = dict(zip([*losses, ""], values, strict=True))
        if broken := [name for name, value in named.items() if not math.isfinite(value)]:
            what = f"The loss `{broken[0]}`" if broken[0] else "A weight"
            raise RunError(
                f"{what} turned {named[broken[0]]} by update {self.updates}. "
                "Checkpoints from before that are kept. Try a lower learning rate."
            )
        return {name: named[name] for name in losses}

    def _seed(self, purpose: str, *indices: int) -> None:
        self._generator.manual_seed(draw_seed(stream(self._recipe.seed, purpose, *indices)))


def _pictures(request: Request, spec: TaskSpec) -> int:
    if request.latents or not spec.pixels:
        return 0
    fields = sum(name.endswith(("observation", "achieved", "desired")) for name in request.fields)
    return request.size * fields * (spec.domains if request.source == "aligned" else 1)


def _array(values: Tensor) -> Array:
    return np.array(values.detach().cpu().numpy(), order="C")


def _arrays(module: torch.nn.Module) -> dict[str, Array]:
    return {name: _array(values) for name, values in module.state_dict().items()}
