"""Names what holds a run back, and the key that would help."""

from farreach.config.schema import Config
from farreach.deploy.monitoring.status import Bottleneck
from farreach.deploy.training.pacing.actor_count import STORING
from farreach.deploy.training.pacing.pace import Reading

NOTICEABLE = 0.15  # of the learners' time. If they wait less for each cause, they bind themselves
BUSY_DRIVER = 0.8  # cores

_FOR_ACTORS = {  # by what keeps their number down
    "fixed": ("actors.count", "Raise actors.count, or set it to auto."),
    "max": ("actors.max", "Raise actors.max."),
    "memory": ("ray.address", "No more fit in memory here: join a cluster with ray.address."),
    "cores": ("ray.address", "They fill the cores here: join a cluster with ray.address."),
    "room": ("actors.cpus", "More wait for room on the cluster: add nodes, or lower actors.cpus."),
    "soon": ("", "They will be done before more could start."),
    None: ("", "More are added as they are needed."),
}


def bottleneck(reading: Reading, config: Config, limit: str | None, gpu: bool) -> Bottleneck:
    """`limit` is what keeps the number of actors down, and `gpu` whether learners have one."""
    cause = max(reading.waits, key=lambda why: reading.waits[why])
    if reading.waits[cause] < NOTICEABLE:
        if gpu:
            return Bottleneck(
                "learners", "learners.count", "With large batches, raise learners.count."
            )
        advice = "Give them a GPU with learners.device, or threads with learners.cpus."
        return Bottleneck("learners", "learners.device", advice)
    if cause == "evaluation":
        key = "evaluation.interim_episodes"
        return Bottleneck("evaluator", key, f"Lower {key} or evaluation.interim.")
    if cause == "limiter" and reading.storing <= STORING:
        if reading.driver_cores > BUSY_DRIVER:
            advice = "Raise actors.simulations, so that there are fewer rollouts."
            return Bottleneck("driver", "actors.simulations", advice)
        return Bottleneck("actors", *_FOR_ACTORS.get(limit, _FOR_ACTORS[None]))
    if cause == "limiter" and config.replay.redis_url:
        advice = "Give replay.redis_url more servers, and raise replay.shards with them."
        return Bottleneck("replay", "replay.redis_url", advice)
    return Bottleneck("replay", "replay.shards", "Raise replay.shards.")
