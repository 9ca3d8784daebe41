"""What an experiment's workers need of their machines."""

from farreach.deploy.runtimes.runtime import Demand
from farreach.deploy.training.plan import Plan

MIB = 2**20


def plan_demands(plan: Plan, *, gpus: bool, default_actors: int = 1) -> list[Demand]:
    config = plan.experiment.config
    actors, learners = config.actors, config.learners
    process = (1024 if plan.spec.pixels else 640) * MIB  # torch, MuJoCo and a renderer
    acting, most = 0 if plan.experiment.offline else actors.fixed, None
    if acting is None:
        acting, most = min(default_actors, actors.most), actors.most
    share, host = (learners.gpus, 4 * process) if gpus else (0, process)
    return [
        Demand("shard", config.replay.shards, 0.25, 0, plan.shard_bytes + 256 * MIB),
        Demand("learner", learners.count, learners.cpus, share, host),
        Demand("actor", acting, actors.cpus, 0, process, most if config.runtime == "ray" else None),
        Demand("evaluator", int(plan.experiment.has_environment), 0.5, 0, process),
    ]
