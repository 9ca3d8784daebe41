"""Every Prometheus metric of a run. The exporter, the docs and the dashboard follow this table."""

from dataclasses import dataclass
from typing import Literal

RUN_LABELS = ("run", "run_id")  # on every metric: names repeat, and ids do not


@dataclass(frozen=True)
class Metric:
    name: str
    kind: Literal["counter", "gauge"]
    labels: tuple[str, ...]  # beside those of the run
    help: str

    @property
    def all_labels(self) -> tuple[str, ...]:
        return (*RUN_LABELS, *self.labels)


def _counter(name: str, help: str, *labels: str) -> Metric:
    return Metric(f"farreach_{name}_total", "counter", labels, help)


def _gauge(name: str, help: str, *labels: str) -> Metric:
    return Metric(f"farreach_{name}", "gauge", labels, help)


_BIN = ("split", "distance_low", "distance_high")

EVAL_SUCCESS = _gauge("eval_success_ratio", "Success in the latest evaluation.", *_BIN)
EVAL_FAR_SUCCESS = _gauge("eval_far_success_ratio", "The same in the farthest bin.", "split")
EVAL_EPISODES = _counter("eval_episodes", "Evaluation episodes run.")
EVAL_ETA = _gauge("eval_eta", "Success at twice a distance over success at it; geometric mean.")
EVAL_REACH = _gauge("eval_reach", "Reach, once near goals are solved; +Inf where it is unbounded.")
EVAL_INVARIANCE = _gauge(
    "eval_planning_invariance_ratio", "Success aimed at the goal over success aimed at midpoints."
)
EVAL_AIMED_SUCCESS = _gauge(
    "eval_planning_success_ratio", "Those two, whose aim is `direct` or `waypoints`.", "aim"
)
EVAL_BELLMAN = _gauge("eval_bellman_error", "Of the learned distance on random walks, in nats.")
EVAL_TRIANGLES = _gauge(
    "eval_triangle_violation_ratio", "Triples of states that break the triangle inequality."
)
EVAL_ERROR = _gauge("eval_error", "Mean final error in the task's unit.", "split", "domain")
EVAL_IDLE_ERROR = _gauge("eval_idle_error", "The error of doing nothing.")
EVAL_LER = _gauge("eval_latent_error_rate", "LER against the first domain.", "split", "domain")
EVAL_PROBE = _gauge("eval_probe_error", "Error of the state read from latents.", "split", "domain")
ENV_STEPS = _counter("env_steps", "Environment steps stored, aligned replays included.")
ALIGNED_STEPS = _counter("aligned_steps", "Those of them that belong to aligned tuples.")
UNSTABLE = _counter("unstable_episodes", "Episodes dropped because their physics diverged.")
UPDATES = _counter("updates", "Updates made, those that a crash then undid among them.")
BUDGET = _gauge("budget_updates", "Updates at which training ends.")
LOSS = _gauge("loss", "Each loss and multiplier, as a mean over the latest block.", "name")
POLICY_LAG = _gauge("policy_lag_updates", "How far behind the latest rollout's weights were.")
REPLAY_SIZE = _gauge("replay_transitions", "Transitions held.", "shard")
REPLAY_FILL = _gauge("replay_fill_ratio", "The share of the ring that is in use.", "shard")
WAITING = _counter(
    "waiting_seconds",
    "Time that a role's mean worker spent waiting, for the `limiter`, for `replay` or for an "
    "`evaluation`.",
    "role",
    "reason",
)
WORKERS = _gauge("workers_up", "Workers that are ready.", "role")
ACTORS = _gauge("actors_requested", "Actors that the run asks for, up or not.")
BOTTLENECK = _gauge(
    "bottleneck", "1 for what binds a run on Ray now, with the key that would help.", "role", "key"
)
RESTARTS = _counter("restarts", "Workers replaced.", "role")
FINISHED = _gauge("finished", "1 once the final evaluation is in.")

# A counter starts at zero in each driver and never falls, as `rate()` needs. Its gauge is the run's
# total, which is kept in checkpoints and goes back with them.
TOTALS = {
    counter: _gauge(f"run_{name}", f"The whole run's {what}.", *counter.labels)
    for counter, name, what in (
        (UPDATES, "updates", "updates behind the latest weights"),
        (ENV_STEPS, "env_steps", "stored steps"),
        (ALIGNED_STEPS, "aligned_steps", "aligned steps"),
        (UNSTABLE, "unstable_episodes", "dropped episodes"),
        (EVAL_EPISODES, "eval_episodes", "evaluation episodes"),
        (RESTARTS, "restarts", "replaced workers"),
    )
}

METRICS = tuple(value for value in list(globals().values()) if isinstance(value, Metric))
METRICS += tuple(TOTALS.values())
