"""Shares the final evaluation's episodes among the evaluator and the actors, idle by then."""

from collections.abc import Mapping
from functools import partial

from farreach.actors.evaluation import Outcomes
from farreach.core.task import Array
from farreach.deploy.training.supervisor import Supervisor, Worker
from farreach.trained.evaluator import Part


class Sharing:
    """The result is the one that the evaluator would have had alone."""

    def __init__(self, supervisor: Supervisor, helpers: int | None) -> None:
        """`helpers` is the most actors to use."""
        self._supervisor, self._helpers = supervisor, helpers
        self._parts: list[Part] | None = None
        self._asked: Worker | None = None
        self._prepared: Worker | None = None
        self._given: dict[Part, Worker] = {}
        self.played: dict[Part, Outcomes] = {}

    def prepare(self, evaluator: Worker) -> None:
        """Each new evaluator plays the baselines, which need no weights."""
        if evaluator.ready and evaluator is not self._prepared:
            self._prepared = evaluator
            self._supervisor.call(evaluator, "prepare", then=lambda _: None)

    def dispatch(self, weights: Mapping[str, Array]) -> bool:
        """Whether all parts are played. That of a worker which is lost goes to the next."""
        teams = self._supervisor.workers
        workers = [*teams["evaluator"], *teams["actor"][: self._helpers]]
        idle = [worker for worker in workers if worker.ready and not worker.calls]
        if self._parts is None:  # the evaluator may still be at an interim evaluation
            if idle and self._asked not in workers:
                self._asked = idle[0]
                self._supervisor.call(self._asked, "parts", then=self._listed)
            return False
        left = [part for part in self._parts if part not in self.played]
        waiting = [part for part in left if self._given.get(part) not in workers]
        for worker, part in zip(idle, waiting, strict=False):
            self._given[part] = worker
            then = partial(self._played, worker, part)
            self._supervisor.call(worker, "play", weights, part, then=then)
        return not left

    def _listed(self, parts: list[Part]) -> None:
        self._parts = parts

    def _played(self, worker: Worker, part: Part, outcomes: Outcomes) -> None:
        self._supervisor.worked(worker)
        self.played[part] = outcomes
