"""The keys that every experiment has. Tasks and methods declare theirs beside their code."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

from farreach.core.options import option
from farreach.core.task import HeldOut

MOST_ACTORS = 4096
USUAL_MOST_ACTORS = 16


@dataclass(frozen=True)
class Budget:
    updates: int = option(6000, "Gradient updates in the whole run.", ge=1, le=10**9)
    steps_per_update: float = option(
        51.2,
        "Environment steps for each update; the rate limiter holds it both ways. "
        "With 0, the warm-up is all the data.",
        ge=0,
    )
    warmup_steps: int = option(
        20480,
        "Environment steps before the first update. `init_from` halves them, unless they are all "
        "the data.",
        ge=1,
    )
    minutes: float | None = option(
        None, "End after this much training time, if the updates last that long.", gt=0
    )
    until_success: float | None = option(
        None,
        "End at the first interim evaluation with this success in every distance bin. Those "
        "evaluations then use tuning pairs.",
        gt=0,
        le=1,
    )


@dataclass(frozen=True)
class Actors:
    count: int | Literal["auto"] = option(
        "auto",
        "Actors, up to 4,096. With `auto`, a run on Ray adds them while its learners wait for "
        "steps, and lets idle ones go; an inline run has one.",
    )
    max: int | None = option(
        None,
        f"The most actors that `auto` takes. Unset: {USUAL_MOST_ACTORS}.",
        ge=1,
        le=MOST_ACTORS,
    )
    simulations: int = option(64, "Simulations that an actor steps together.", ge=1, le=65536)
    cpus: float = option(1.0, "CPUs that each actor reserves on a cluster.", gt=0, le=1)

    def __post_init__(self) -> None:
        if self.fixed is not None and not 1 <= self.fixed <= (self.max or MOST_ACTORS):
            most = f"actors.max={self.max}" if self.max else f"{MOST_ACTORS:,}"
            raise ValueError(f"actors.count is auto, or from 1 to {most}, and not {self.count}")

    @property
    def fixed(self) -> int | None:
        return None if self.count == "auto" else self.count

    @property
    def most(self) -> int:
        return self.fixed or self.max or USUAL_MOST_ACTORS


@dataclass(frozen=True)
class Replay:
    shards: int = option(2, "Replay shards.", ge=1, le=256)
    capacity: int = option(
        500_000, "Rows in all shards together; an episode takes its steps plus two.", ge=1
    )
    redis_url: str | tuple[str, ...] | None = option(
        None,
        "Keep the durable log in Redis and not in files: one server, or several as `[URL,URL]`. "
        "The password may come from "
        "`FARREACH_REDIS_PASSWORD`; one in the URL is never written down.",
    )
    redis_durable: bool = option(
        False,
        "You vouch that this Redis keeps its data and evicts none, though it has no append-only "
        "file or denies `INFO`.",
    )


@dataclass(frozen=True)
class Learners:
    count: int = option(1, "Data-parallel learners, which share each batch.", ge=1, le=64)
    device: Literal["auto", "cpu", "cuda"] = option(
        "auto", "`auto` takes GPUs if there is one for every learner."
    )
    cpus: int = option(
        1,
        "CPUs that each learner reserves on a cluster, and its threads. On a private Ray, updates "
        "on pictures also take the cores that are idle.",
        ge=1,
    )
    gpus: float = option(
        1.0,
        "The share of a GPU that each learner reserves. At 0.25, four runs share one.",
        ge=0.01,
        le=1,
    )
    block: int = option(50, "Updates between two publications of the weights.", ge=1, le=10_000)

    def __post_init__(self) -> None:
        if self.gpus < 1 < self.count:
            raise ValueError(
                "several learners need a GPU each, since NCCL refuses two on one; unset "
                "learners.gpus or learners.count"
            )


@dataclass(frozen=True)
class Evaluation:
    episodes: int = option(
        200,
        "Episodes a distance bin and domain, for final weights. A task that is scored at its last "
        "step draws this many times the number of bins from its own goals, so its bins are uneven.",
        ge=1,
        le=100_000,
    )
    interim_episodes: int = option(
        25, "As `episodes`, for each evaluation during training.", ge=1, le=100_000
    )
    interim: int = option(5, "Evaluations before the final one, evenly spaced.", ge=0, le=10_000)
    seed: int = option(0, "Chooses the start-goal pairs, whatever the run's own seed.", ge=0)
    critic_batch: int = option(
        256, "Transitions, and goals, on which the Bellman error is measured.", ge=3, le=4096
    )
    held_out: HeldOut = option(
        "unseen",
        "The domains to evaluate beside the training ones. Tune on `validation` and "
        "`hard-validation`.",
    )
    bins: tuple[float, ...] | str = option(
        "round",
        "The upper edges of the distance bins, as `[2,4,8]`. `task` takes the task's own, and "
        "`round` rounds those where that changes no pair.",
    )

    def __post_init__(self) -> None:
        bins = self.bins
        rising = not isinstance(bins, str) and all(low < high for low, high in pairwise(bins))
        if bins not in ("round", "task") and not (rising and 0 < len(bins) <= 64):
            raise ValueError("bins must be round, task or up to 64 rising edges, as in [2,4,8]")


@dataclass(frozen=True)
class Checkpoints:
    seconds: float = option(30.0, "Time between checkpoints.", gt=0)
    keep: int = option(2, "How many checkpoints to keep.", ge=2)


@dataclass(frozen=True)
class Ray:
    address: str | None = option(
        None, "A cluster to join, as `HOST:PORT` or `auto`. Unset: start a private one."
    )
    nodes: int | None = option(
        None, "Spread the workers over this many of the cluster's nodes. Unset: any.", ge=1
    )
    dashboard: bool = option(True, "Serve Ray's dashboard from a private Ray.")
    shared_directory: bool = option(
        False, "Every node mounts the run directory at the same path, so the log may be files."
    )
    capacity_seconds: float = option(
        300.0, "How long to wait for nodes that a worker needs, before failing.", ge=0
    )


@dataclass(frozen=True)
class Supervision:
    frozen_seconds: float = option(30.0, "Replace a worker that is silent for this long.", gt=0)
    call_seconds: float = option(1800.0, "Replace a worker whose call lasts this long.", gt=0)
    crashes: int = option(
        5, "Fail the run when a worker crashes this often with no work done in between.", ge=1
    )
    lease_seconds: float = option(
        20.0, "Another driver may take the run over once its driver is silent this long.", gt=0
    )
    redis_seconds: float = option(60.0, "Fail the run when Redis is away this long.", gt=0)
    bucket_seconds: float = option(120.0, "Fail the run when its bucket is away this long.", gt=0)


@dataclass(frozen=True)
class Metrics:
    port: int = option(0, "The Prometheus exporter's port; 0 takes a free one.", ge=0, le=65535)
    host: str = option("127.0.0.1", "The address that the exporter binds.")
    linger_seconds: float = option(
        60.0,
        "If Prometheus has been scraping, how long a finished run waits for one more scrape.",
        ge=0,
    )
    tensorboard: bool = option(
        False, "Also write TensorBoard's events, to the run's `tensorboard/`."
    )
    wandb: bool = option(False, "Also send the run to Weights & Biases.")
    mlflow: bool = option(
        False, "Also send the run to MLflow: to `MLFLOW_TRACKING_URI`, or to `mlruns/` beside it."
    )
    logger: str | None = option(None, "Also send the run to your own logger, as `FILE.py:CLASS`.")
    project: str | None = option(
        None,
        "W&B's project and MLflow's experiment. Unset: `WANDB_PROJECT` or "
        "`MLFLOW_EXPERIMENT_NAME`, or else `farreach`.",
        pattern=r"^[^/\\#?%:]{1,128}$",
    )
    group: str | None = option(
        None, "The run's group in a tracker. Unset: the name of its sweep.", pattern="^.{1,128}$"
    )
    logger_seconds: float = option(
        60.0, "How long a run that has ended waits for its trackers.", gt=0, le=86_400
    )

    def __post_init__(self) -> None:
        if (self.project or self.group) and not (self.wandb or self.mlflow or self.logger):
            raise ValueError(
                "project and group are for a tracker; unset them, or set metrics.wandb, "
                "metrics.mlflow or metrics.logger"
            )


@dataclass(frozen=True)
class Config:
    task_name: str  # the key `task.name`
    task: Any  # the task's `Config`
    agent: Any  # the method's `Config`
    name: str | None = option(
        None, "The run's name in Prometheus and Ray. Unset: its directory's.", pattern="^.{1,63}$"
    )
    seed: int = option(0, "Seeds every random stream of training.", ge=0, lt=2**63)
    method: str = option("cqm", "One that `farreach list` shows, or your own as `FILE.py:CLASS`.")
    runtime: Literal["ray", "inline"] = option(
        "ray", "`inline` runs in one process, and repeats bit for bit."
    )
    init_from: str | None = option(
        None, "A run, or one checkpoint's file, whose weights this run starts from.", pattern="."
    )
    budget: Budget = field(default_factory=Budget)
    actors: Actors = field(default_factory=Actors)
    replay: Replay = field(default_factory=Replay)
    learners: Learners = field(default_factory=Learners)
    evaluation: Evaluation = field(default_factory=Evaluation)
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    ray: Ray = field(default_factory=Ray)
    supervision: Supervision = field(default_factory=Supervision)
    metrics: Metrics = field(default_factory=Metrics)

    def __post_init__(self) -> None:
        if self.budget.until_success and self.task_name == "dataset":
            raise ValueError("budget.until_success needs an environment to measure success in")
        if self.budget.until_success and not self.evaluation.interim:
            raise ValueError(
                "budget.until_success is judged at interim evaluations; raise evaluation.interim"
            )
        if self.runtime == "inline" and self.learners.count > 1:
            raise ValueError("runtime=inline has one learner; use runtime=ray for several")
        if self.runtime == "inline" and self.ray.address:
            raise ValueError(
                "runtime=inline joins no cluster; unset ray.address or use runtime=ray"
            )
