"""The evaluator as a worker holds it, with a look into replay at the end of training."""

from collections.abc import Mapping
from typing import Any

from farreach.actors.evaluation import Outcomes
from farreach.analysis.measures.consistency import Separation, separation
from farreach.core.batches import Order, Request, Starved
from farreach.core.streams import draw_seed, stream
from farreach.core.task import Array, Charted
from farreach.deploy.training.plan import Plan
from farreach.replay.client import Links, ReplayClient
from farreach.trained.evaluator import Evaluator, Part

PAIRS = 4096


class EvaluatorRole:
    def __init__(self, plan: Plan) -> None:
        self._recipe, self._evaluator = plan.recipe, Evaluator(plan.experiment)

    def prepare(self) -> None:
        self._evaluator.prepare()

    def parts(self) -> list[Part]:
        return self._evaluator.parts()

    def play(self, weights: Mapping[str, Array], part: Part) -> Outcomes:
        return self._evaluator.play(weights, part)

    def evaluate(
        self,
        weights: Mapping[str, Array],
        final: bool,
        links: Links,
        played: Mapping[Part, Outcomes],
    ) -> dict[str, Any]:
        measures = self._evaluator.evaluate(weights, final, played)
        return measures | {"training_pairs": self._training_pairs(links)} if final else measures

    def close(self) -> None:
        self._evaluator.close()

    def _training_pairs(self, links: Links) -> Separation | None:
        """Pairs of a state and a later one, drawn as the method's longest-sighted batch is."""
        recipe, task = self._recipe, self._evaluator.task
        if recipe.spec.pixels or not isinstance(task, Charted):  # replay holds no positions
            return None
        requests = recipe.specimen().phase(recipe.updates - 1).requests.values()
        discounts = [
            request.discount
            for request in requests
            if any(field.startswith(("future", "onward")) for field in request.fields)
        ]
        fields = {field for request in requests for field in request.fields}
        if "next_observation" in fields and "desired" not in fields:
            discounts.append(0.0)  # single steps, if nothing sees farther
        if not discounts:
            return None
        request = Request(PAIRS, ("achieved", "future_achieved"), discount=max(discounts))
        order = Order({"pairs": request}, 1, draw_seed(stream(recipe.seed, "training pairs")))
        try:
            pairs = ReplayClient(links, recipe.spec.domains).fetch(order)["pairs"]
        except Starved:
            return None
        distances = task.true_distance(pairs["achieved"][0], pairs["future_achieved"][0])
        return separation(distances, task.scoring.train_radius)
