from collections import deque
from dataclasses import dataclass, field

from farreach.deploy.training.scoring.sharing import Sharing
from farreach.trained.evaluator import Part

PARTS = [Part("policy", group=group) for group in range(3)]


@dataclass(eq=False)
class Seat:
    ready: bool = True
    calls: deque = field(default_factory=deque)

    def answer(self):
        method, then = self.calls.popleft()
        then(PARTS if method == "parts" else "outcomes")


class Staff:
    def __init__(self):
        self.workers = {"evaluator": [Seat(calls=deque(["interim"]))], "actor": [Seat()]}

    def call(self, worker, method, *arguments, then):
        assert not worker.calls
        worker.calls.append((method, then))

    def worked(self, worker):
        pass


def test_actors_begin_while_an_interim_evaluation_is_under_way_and_a_lost_one_is_made_up_for():
    staff = Staff()
    sharing, actors = Sharing(staff, None), staff.workers["actor"]
    for lost in (True, False, True, False, False, False):
        assert not sharing.dispatch({})
        if lost:
            actors[0] = Seat()
        else:
            actors[0].answer()
    assert sharing.dispatch({})
    assert list(sharing.played) == PARTS


def test_each_evaluator_plays_the_baselines_once_when_it_is_ready():
    sharing, starting, replacement = Sharing(Staff(), None), Seat(ready=False), Seat()
    for seat in (starting, replacement, replacement):
        sharing.prepare(seat)
    assert not starting.calls
    assert [method for method, _ in replacement.calls] == ["prepare"]
