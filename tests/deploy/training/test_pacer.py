"""The pacer and the supervisor, on a cluster that gives its room to whoever asked first."""

import pytest

from farreach.config.load import load_experiment
from farreach.deploy.monitoring.status import Status
from farreach.deploy.runtimes.demands import plan_demands
from farreach.deploy.runtimes.runtime import WorkerLost
from farreach.deploy.training.pacing import pacer
from farreach.deploy.training.pacing.pace import Effort
from farreach.deploy.training.plan import make_plan
from farreach.deploy.training.supervisor import Supervisor
from farreach.replay.limiter import RateLimiter
from tests.tiny import MAZE


class Cluster:
    concurrent = True

    def __init__(self, demands, cpus):
        self.demands, self.cpus, self.asked, self.placed, self.dead = demands, cpus, {}, {}, set()

    def launch(self, name, incarnation, demand):
        self.asked[name, incarnation] = demand.cpus
        return name, incarnation

    def start(self, handle, build):
        return handle, object()

    def ping(self, handle):
        return handle, object()

    def ready(self, futures, seconds):
        for handle, cpus in list(self.asked.items()):
            if sum(self.placed.values()) + cpus <= self.cpus:
                self.placed[handle] = self.asked.pop(handle)
        return [future for future in futures if future[0] in self.placed]

    def result(self, future):
        if future[0] in self.dead:
            raise WorkerLost("it died")
        return "node", "127.0.0.1", 1

    def kill(self, handle):
        self.asked.pop(handle, None)
        self.placed.pop(handle, None)


@pytest.fixture
def run(monkeypatch):
    """With room for three actors, and learners that could use eight."""
    monkeypatch.setattr(pacer, "CROWDED_SECONDS", 0)
    plan = make_plan(
        load_experiment("point-maze", MAZE | {"runtime": "ray", "ray.address": "auto"})
    )
    cluster, status = Cluster(plan_demands(plan, gpus=False), cpus=5), Status("run", "id", 10**9)
    supervisor = Supervisor(cluster, plan.experiment.config, lambda _: object, lambda *_: None)
    limiter = RateLimiter(10, 100, status.budget, 5)
    paced = pacer.Pacer(plan, cluster, supervisor, limiter, status, lambda *_: None)
    paced.pace.collected(150, Effort(1, 1, 0))
    paced.pace.trained(100, 1)
    supervisor.start()

    def seconds(count):
        for _ in range(count):
            supervisor.poll(0)
            status.tally.seconds += 1
            status.waiting["learner", "limiter"] += 0.6
            paced.tick()
        supervisor.poll(0)
        return dict(supervisor.up())

    return seconds, cluster, supervisor, status


def test_actors_that_find_no_room_stay_requested_until_a_node_comes(run):
    seconds, cluster, _, status = run
    assert seconds(3)["actor"] == 3
    assert (status.actors, len(cluster.asked), status.bottleneck.key) == (8, 5, "actors.cpus")
    cluster.cpus += 8
    assert seconds(1)["actor"] == 8


def test_added_actors_give_way_to_a_learner_that_is_replaced(run):
    seconds, cluster, supervisor, _ = run
    seconds(3)
    (learner,) = supervisor.workers["learner"]
    cluster.dead.add(learner.handle)
    learner.pinged = -float("inf")
    supervisor.poll(0)
    supervisor.poll(0)
    assert (supervisor.up()["actor"], supervisor.up()["learner"]) == (4, 0)
    assert seconds(3) == {"shard": 2, "learner": 1, "actor": 3, "evaluator": 1}
