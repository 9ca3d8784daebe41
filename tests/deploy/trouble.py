"""Runs the supervisor on a real Ray over misbehaving workers, and prints what came of it."""

import json
import os
import signal
import time

from farreach.config.schema import Config, Ray, Supervision
from farreach.core.errors import RunError
from farreach.deploy.runtimes.private_ray import patched_environment, private_ray
from farreach.deploy.runtimes.runtime import Demand
from farreach.deploy.training.supervisor import Supervisor


class Trouble:
    def fail(self):
        return {}["its own key"]

    def work(self):
        return "done"

    def die(self):
        os._exit(1)

    def hang(self):
        time.sleep(600)

    def freeze(self):
        os.kill(os.getpid(), signal.SIGSTOP)


def supervise(act, losses, cpus=1, nodes_die=False, **limits):
    """Each incarnation is told to `act`, until so many are lost and the next is ready."""
    import ray

    from farreach.deploy.runtimes.ray_runtime import RayRuntime

    while ray.util.list_named_actors():  # those of the scenario before
        time.sleep(0.05)
    runtime = RayRuntime([Demand("actor", 1, cpus, 0, 0)], patience=5)
    if nodes_die:
        runtime.alive = lambda node: False
    waiting = Ray(capacity_seconds=0 if act is None else 90)
    config = Config("", None, None, ray=waiting, supervision=Supervision(**limits))
    causes, told = [], set()
    supervisor = Supervisor(runtime, config, lambda _: Trouble, lambda _, why: causes.append(why))
    supervisor.start()
    try:
        while True:
            (worker,) = supervisor.workers["actor"]
            if worker.ready and worker.place and worker not in told:
                if len(causes) == losses:
                    return {"causes": causes, "names": ray.util.list_named_actors()}
                told.add(worker)
                supervisor.call(worker, act, then=print)
            supervisor.poll(0.1)
    except RunError as error:
        return {"causes": causes, "error": str(error)}
    finally:
        supervisor.stop()


def resize():
    """Asks for three actors on one CPU, then for one while it works, and then for two again."""
    import ray

    from farreach.deploy.runtimes.ray_runtime import RayRuntime

    while ray.util.list_named_actors():
        time.sleep(0.05)
    demand = Demand("actor", 1, 0.5, 0, 0, most=3)
    config = Config("", None, None, ray=Ray(capacity_seconds=90))
    supervisor = Supervisor(RayRuntime([demand], 5), config, lambda _: Trouble, print)
    supervisor.start()
    team, answers = supervisor.workers["actor"], []
    supervisor.resize(demand, 2)
    while not all(worker.ready and worker.place for worker in team):
        supervisor.poll(0.1)
    supervisor.resize(demand, 3)
    supervisor._capacity_seconds = -90  # the third has now waited too long, were it needed
    for _ in range(3):
        supervisor.poll(0.1)
    supervisor.call(team[1], "work", then=answers.append)
    supervisor.resize(demand, 1)
    kept = len(team)
    while len(team) > 1:
        supervisor.poll(0.1)
        supervisor.resize(demand, 1)
    supervisor.resize(demand, 2)
    supervisor.stop()
    return {"kept": kept, "answers": answers, "incarnations": [at.incarnation for at in team]}


if __name__ == "__main__":
    hasty = {"RAY_kill_worker_timeout_milliseconds": "200"}  # or a frozen worker stays for 5 s
    with patched_environment(hasty), private_ray(cpus=1, gpus=0, dashboard=False):
        outcomes = {
            "loop": supervise("fail", 9, crashes=2),
            "nodes": supervise("die", 1, nodes_die=True, crashes=1),
            "hang": supervise("hang", 1, call_seconds=2),
            "freeze": supervise("freeze", 1, frozen_seconds=3),
            "resize": resize(),
            "large": supervise(None, 1, cpus=3, frozen_seconds=1),
        }
    print(json.dumps(outcomes))
