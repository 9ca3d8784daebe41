"""The losses that teach an encoder of `pa-cqm` where the body and the object are.

The first view of a row is a training domain's, repainted. The second is another domain's. With
`agent.redraw`, two views that no domain has take its place, and the first is their teacher.
"""

from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from farreach.core.batches import Field
from farreach.core.task import TaskSpec
from farreach.learners.base.method import Context
from farreach.learners.cqm.pictures import curved
from farreach.learners.cqm.pictures.config import PACQMConfig
from farreach.learners.encoders.decoder import CoarseDecoder
from farreach.learners.encoders.encoder import Encoder
from farreach.learners.encoders.keypoints import OBJECT, KeypointEncoder, Sighting
from farreach.learners.encoders.matting import Matte, Matting, planes
from farreach.learners.encoders.object_finder import ObjectFinder
from farreach.learners.encoders.pose import PoseEncoder
from farreach.learners.encoders.redrawing import Redrawing
from farreach.learners.losses import keypoint as keypoint_losses
from farreach.learners.networks.layers import centred

TIMES: tuple[Field, ...] = ("observation", "next_observation", "desired")
_ALIGNMENT_DELAY = 200  # steps before that loss begins, and over which it then rises
_SLOWNESS_WEIGHT = 0.05  # which sets the scale of the further coordinates near a step's
_COPIES = 2  # redrawn views of a row
_OBJECT_WEIGHT = 0.3
_WARINESS = 4.0  # the further weight of a picture in which the object is hidden, since they are few
_STILLNESS_WEIGHT = 0.05  # below the object's, so that it decides only where that is hidden
_STILLNESS_WITH_TOOL = 0.2  # which hides part of a small object in most pushes


class Teacher(nn.Module):
    def __init__(self, config: PACQMConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__()
        self._config, self._spec, self._context = config, spec, context
        shape, sees_object = spec.observation_shape, config.sees_object
        self.matting = Matting(spec) if config.redraws or sees_object else None
        self.finder = ObjectFinder(spec.domains, shape) if sees_object else None
        # An object is in the same few places when episodes begin, and anywhere in their goals.
        self.times = TIMES if sees_object else TIMES[:2]

    def survey(self, steps: Mapping[str, Tensor], encoder: Encoder) -> None:
        """Measures what the domains show, before the encoder's first step."""
        pictures = self._context.group.gather(self._pictures(steps, TIMES))
        if isinstance(encoder, KeypointEncoder) and encoder.registration:
            encoder.registration.calibrate(centred(pictures[:, :, 2]))
        if self.matting:
            views = planes(pictures)
            self.matting.calibrate(views[:, 2])
            if self.finder:
                self.finder.calibrate(views, self.matting.novelty(views))

    def losses(
        self, encoder: Encoder, decoder: CoarseDecoder | None, steps: Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        raw = self._pictures(steps, self.times)
        pictures, actions = centred(raw), self._by_view(steps["action"])[:, 0]
        if isinstance(encoder, PoseEncoder):
            return encoder.losses(pictures, actions, self._context.generator)
        taught = keypoint_losses.repainted_pair(pictures, self._context.generator)
        views = planes(raw) if self.matting else raw
        if self._config.redraws:
            taught = torch.cat([taught[:1], self._redrawn(views)])
        sighting, latents, losses = self._look(encoder, taught, pictures)
        body = latents[..., :2, : self._config.body_size]
        losses |= self._chart_losses(body, actions)
        if decoder:
            domains = self._by_view(steps["domain"])
            losses["sketch"] = decoder.loss(body, pictures[:, :, :2], domains)
        if self._config.curved:
            losses["volume"] = curved.volume_loss(body, self._context.group)
        elif decoder:
            losses["slowness"] = body[..., self._spec.action_size :].diff(dim=2).square().mean()
        if self.finder:
            losses |= self._object_losses(encoder, views, latents[..., -OBJECT:], sighting)
        return losses

    def total(self, losses: Mapping[str, Tensor], taken: Tensor) -> Tensor:
        """`taken` counts the encoder's steps so far."""
        config = self._config
        # Keypoints that stand still are aligned too, so they must first find something that moves.
        ramp = 1.0 if config.encoder == "pose" else (taken / _ALIGNMENT_DELAY - 1).clamp(0, 1)
        weights: dict[str, float | Tensor] = {
            "motion": config.motion_weight,
            "alignment": ramp * config.alignment_weight,
            "temporal": config.temporal_weight,
            # A sketch is first served by a limb's centre, which is the same in several poses.
            "sketch": config.sketch_weight * (ramp if config.curved else 1),
            "volume": ramp * config.volume_weight,
            "slowness": _SLOWNESS_WEIGHT,
            "object": _OBJECT_WEIGHT,
            "tool": _OBJECT_WEIGHT,
            "sight": _OBJECT_WEIGHT,
            "stillness": _STILLNESS_WITH_TOOL if config.tool else _STILLNESS_WEIGHT,
        }
        return torch.stack([weights.get(name, 1.0) * loss for name, loss in losses.items()]).sum()

    def _chart_losses(self, body: Tensor, actions: Tensor) -> dict[str, Tensor]:
        config, group = self._config, self._context.group
        driven = body if config.curved else body[..., : self._spec.action_size]
        driven = driven[:1] if config.redraws else driven
        if config.curved:
            action = curved.stretch_loss(driven, actions, group)
        else:
            action = keypoint_losses.action_loss(driven, actions)
        after = group.gather(driven[-1, :, 1])
        temporal = keypoint_losses.temporal_infonce(driven[0, :, 0], after, group.rows(actions))
        return {"action": action, "temporal": temporal}

    def _object_losses(
        self, encoder: Encoder, views: Tensor, places: Tensor, sighting: Sighting | None
    ) -> dict[str, Tensor]:
        assert self.finder
        assert self.matting
        (centres, tools), (seen, tool_seen) = self.finder(views, self.matting.novelty(views))
        misses, losses = keypoint_losses.soft_norm(places - centres).log1p(), {}
        if isinstance(encoder, KeypointEncoder) and sighting:
            astray = partial(keypoint_losses.heat_loss, cells=encoder.cells)
            misses = misses + astray(sighting.log_heat[..., -1, :], places=centres)
            if self._config.tool:
                off_tool = astray(sighting.log_heat[..., 0, :], places=tools)
                losses["tool"] = (tool_seen.square() * off_tool).mean()
                shown, weights = sighting.shown[..., 0], 1 + _WARINESS * (1 - seen)
                losses["sight"] = binary_cross_entropy_with_logits(
                    shown, seen.expand_as(shown), weights
                )
        return losses | {
            "object": (seen.square() * misses).mean(),
            "stillness": keypoint_losses.soft_norm(places[0, :, 1] - places[0, :, 0]).mean(),
        }

    def _look(
        self, encoder: Encoder, pair: Tensor, pictures: Tensor
    ) -> tuple[Sighting | None, Tensor, dict[str, Tensor]]:
        """Any keypoints and the latents, as (view, row, time, ...), and the losses on the body."""
        if not isinstance(encoder, KeypointEncoder):
            latents = encoder.latents(pair.flatten(0, 2)).unflatten(0, pair.shape[:3])
            gaps = latents[0] - latents[1:]
            return None, latents, {"alignment": keypoint_losses.soft_norm(gaps).mean()}
        # Later views are moved by a pixel, which teaches places finer than a cell.
        pair[1:] = pair[1:].roll((1, 1), dims=(3, 4))
        found = encoder.locate(pair.flatten(0, 2))
        log_heat, places, shown = (each.unflatten(0, pair.shape[:3]) for each in found)
        places, body = torch.cat([places[:1], places[1:] - 1]), slice(self._config.keypoints)
        gaps = keypoint_losses.soft_norm(places[0] - places[1:])[..., body]
        if self._config.redraws:
            # A keypoint that has jumped to a decoy is brought back by its heat, and not its place.
            hot = log_heat[0].detach().clamp(min=-40).exp() @ encoder.cells
            hot = torch.cat([hot[None], (hot + 1).expand(_COPIES, *hot.shape)])
            heat = keypoint_losses.heat_loss(log_heat, encoder.cells, hot)
            gaps = gaps.log1p() + heat[..., body].mean(dim=0)
        motion = keypoint_losses.shared_motion(pictures)
        losses = {
            "motion": keypoint_losses.motion_loss(log_heat[:, :, :2, body], motion),
            "alignment": gaps.mean(),
        }
        return Sighting(log_heat, places, shown), encoder.read(places, shown), losses

    def _redrawn(self, views: Tensor) -> Tensor:
        """As centred pictures (copy, row, time, ...). The figure is from each domain in turn."""
        assert self.matting
        states = views.flatten(0, 1)
        each = torch.arange(_COPIES * len(states), device=views.device)
        state, view = each % len(states), (each + each // len(states)) % states.shape[1]
        matte = Matte(*(share[state] for share in self.matting(states)))
        redrawing = Redrawing(states[state, view], self._context.generator)
        # On a patch of the body's colour, a blot is just like an object that is partly hidden.
        drawn = redrawing.pictures(self.matting.backdrops[view], matte, not self.finder).sub_(0.5)
        return torch.unflatten(drawn.permute(0, 2, 3, 1), 0, (_COPIES, *views.shape[:2]))

    def _pictures(self, steps: Mapping[str, Tensor], times: tuple[Field, ...]) -> Tensor:
        """As uint8 (row, view, time, height, width, 3)."""
        return torch.stack([self._by_view(steps[field]) for field in times], dim=2)

    def _by_view(self, values: Tensor) -> Tensor:
        return values if self._config.alignment else values[:, None]
