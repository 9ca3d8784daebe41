"""The measured figures of the README and the manual. `figures.py` says how to write a claim."""

import math
from statistics import correlation

from farreach.studies.ablation import WITHOUT, worth
from tests.docs.figures import Results, flat

CLAIMS = {}


def page(path):
    """Add a function like those below for a new page, or a line to one for a new figure."""
    return lambda claims: CLAIMS.setdefault(path, claims)


@page("README.md")
def readme():
    def headline(file, *row):
        """Never rounded up."""
        return math.floor(1000 * Results(file)(*row) + 1e-6) / 1000

    for task, file, *row in [
        ("A maze]", "point-maze", "corridors", "success", 64),
        ("A maze, from pictures]", "far-unseen", "pa-cqm", "unseen_success", 48),
        ("The same, in hard scenery]", "far-unseen", "pa-cqm", "hard_success", 48),
        ("A grid]", "horizon-untuned", "cqm", "success", 50),
        ("The Ant]", "legs", "ant", "success", 30),
        ("A Unitree Go1 in a maze]", "legs", "go1-maze", "success"),
        ("A UR5e]", "arms", "ur5e", "within_3_cm_at_end"),
        ("Pushing a puck]", "objects", "push-far", "success", 1),
        ("A far push, from pictures]", "pictures", "push-far/pa-cqm", "unseen_success", 1),
        ("Fetch's pick-and-place]", "objects", "fetch-pick-and-place", "success"),
        ("OGBench's giant", "ogbench", "giant/cqm", "success"),
        ("OGBench's noisy cube", "ogbench", "cube/cqm", "success"),
    ]:
        yield f"| [{task} … **", headline(file, *row)
        yield f"| [{task} … ** … ** … |", Results(file)(*row, field="seeds")
    yield "(QRL, on other seeds:", Results("horizon")("qrl", "success", 50)
    yield "its own goals, for", Results("objects")("fetch-pick-and-place", "cpu_minutes")
    for rival, name in (("QRL", "giant/cqm"), ("GCIQL", "cube/cqm")):
        published = Results("ogbench")(name, "best_published_success", field="reference")
        yield f"({rival}, on the original data:", published


@page("docs/methods/point-maze.md")
def point_maze():
    maze = Results("point-maze")
    for name in ("corridors", "rooms", "loops", "one-way"):
        yield f"## Results … | `{name}` |", maze(name, "success")
    for name in ("my-maze", "halls", "winding"):
        yield f"## Results … | [{name} … |", maze(name, "success")
    seconds = [row["value"] for row in maze.rows if row["metric"] == "core_seconds"]
    yield "A run took", min(seconds), max(seconds)


@page("docs/methods/grids.md")
def grids():
    for name in ("tabular", "tabular-relaxed"):
        yield f"| `{name}` |", Results("tabular-temperature")(name, "success")


@page("docs/methods/baselines.md")
def baselines():
    grid = Results("baselines")
    for label, name in {
        "`cmd1`": "cmd1",
        "`crl`, L2, backward": "crl l2 backward",
        "`crl`, MLP, backward": "crl mlp backward",
        "`qrl`": "qrl",
    }.items():
        run = f"{name}, 47 waves, {5000 if name == 'qrl' else 3000} updates"
        columns = [(run, "success"), (run, "cold_success")]
        columns += [] if name == "qrl" else [(f"{name}, 0 waves, 3000 updates", "success")]
        successes = [grid(*column, at) for column in columns for at in (30, 50)]
        yield f"## What decides … | {label} |", successes, grid(run, "learned_distance")


@page("docs/methods/comparison.md")
def comparison():
    rivals, tuning, costs = Results("rivals"), Results("tuning"), Results("graph-costs")
    for method in dict.fromkeys(row["name"] for row in tuning.rows):
        names = [f"{task}/{method}" for task in ("maze", "ant", "object")]
        maze, ant, thing = (
            [rivals(name, "mean_success"), rivals(name, "mean_success", field="interval") or []]
            for name in names
        )
        far = [rivals(name, "success")[-1] for name in names[:2]]
        seconds = [60 * rivals(name, "cpu_minutes") for name in names]
        yield f"| Core-seconds | … | `{method}` |", maze, far[0], ant, far[1], thing, seconds
        scores, keys = (tuning(method, "success", field=at) for at in ("value", "keys"))
        tried, best = sorted({flat(at)[1] for at in keys}), keys[scores.index(max(scores))]
        yield f"## Tuning … | `{method}` |", tried, best, min(scores), max(scores)
    yield "quicker to act: it takes", costs("graph, 512 nodes", "act_ms", 2), costs("cqm", "act_ms")
    yield "The weights of `cqm` take", costs("cqm", "mib")
    for size, nodes in ((2, 512), (2, 1024), (4, 512), (8, 512), (16, 512)):
        metrics = ("plan_seconds", "mib", "joined", "cell_steps")
        yield (
            f"| {size} | {nodes:,} |",
            [costs(f"graph, {nodes} nodes", at, size) for at in metrics],
        )

    ablation = Results("ablation")
    whole = [ablation(f"{maze}/whole", "mean_success") for maze in ("rooms", "one-way")]
    yield "| nothing |", whole
    parts = {f"`{part}`": (f"no-{part}", "mean_success") for part in WITHOUT}
    for label, (name, metric) in (
        parts | {"looking ahead": ("whole", "no_lookahead_success")}
    ).items():
        cells = []
        for maze in ("rooms", "one-way"):
            seeds = ablation(f"{maze}/{name}", metric, field="by_seed")
            yield "and over seeds", 0, len(seeds) - 1
            lost, bounds = worth(ablation(f"{maze}/whole", "mean_success", field="by_seed"), seeds)
            # A claim reads no signs.
            cells += [ablation(f"{maze}/{name}", metric), *map(abs, [lost, *(bounds or ())])]
        yield f"| Without | … | {label} |", cells
    for part in ("whole", *(f"no-{part}" for part in (*WITHOUT, "ground"))):
        label = "nothing" if part == "whole" else f"`{part.removeprefix('no-')}`"
        name = f"push-far/{part}"
        values = ablation(name, "mean_success"), ablation(name, "success", 1)
        yield f"| In `push-far`, without | … | {label} |", values


@page("docs/methods/studies.md")
def studies():
    for file in ("tabular", "horizon"):
        study = Results(file)
        names = {row["name"] for row in study.rows} - ({"random"} if file == "horizon" else set())
        for name in sorted(names):
            ours, papers = (study(name, "success", field=at) for at in ("value", "reference"))
            successes = [at for at in flat(list(zip(ours, papers, strict=True))) if at is not None]
            rest = study(name, "success", 50, "interval"), study(name, "eta")
            yield f"## `{file}` … | `{name}` |", successes, rest, study(name, "invariance")
    horizon = Results("horizon")
    learned = sorted({row["name"] for row in horizon.rows} - {"random"})
    measures = ([horizon(name, metric) for name in learned] for metric in ("eta", "invariance"))
    yield "their correlation is", correlation(*measures)
    for words, name in (("`cmd1` span", "cmd1"), ("those of L2", "crl-l2-backward")):
        seeds = horizon(name, "success", 50, "by_seed").values()
        yield words, min(seeds), max(seeds)
    untuned = [Results("horizon-untuned")("cqm", "success", 50, at) for at in ("value", "interval")]
    worst = min(Results("horizon-untuned")("cqm", "success", 50, "by_seed").values())
    yield "to 14 have a mean of", untuned[0], ..., ..., untuned[1], worst
    yield "has shrunk to", horizon("cmd1", "distance_scale", 50)
    others = ("crl-l2-backward", "crl-mlp-backward", "cqm", "qrl")
    yield "(That ratio is", [horizon(name, "distance_scale", 50) for name in others]
    for name in ("cmd1", "crl-l2-backward", "crl-mlp-backward"):
        yield f"at temperature 0.3 … | `{name}` |", Results("horizon-temperature")(name, "success")
    bellman = Results("bellman")
    for label, name in (("L2", "crl-l2"), ("MLP", "crl-mlp")):
        errors = [bellman(name, "bellman_error", at) for at in (200, 1000, 2000)]
        yield f"## `bellman` … | {label} |", bellman(name, "success"), errors
    yield "from the maze, scores", bellman("crl-l2", "exact_bellman_error")
    yield "halved scores", bellman("crl-l2", "halved_bellman_error")
    critics = Results("paper-critics")
    for label, name in {
        "MRN": "mrn",
        "L2": "l2",
        "MRN, of a state with an action": "mrn with actions",
        "MRN, with ten times the updates": "mrn, longer",
        "MRN, with two straight walls": "mrn, other walls",
        "L2, with two straight walls": "l2, other walls",
        "Squared L2, with two straight walls": "squared l2, other walls",
        "MLP, with two straight walls": "mlp, other walls",
        "MRN, with those walls and ten times the updates": "mrn, other walls, longer",
        "L2, with those walls and ten times the updates": "l2, other walls, longer",
        "MLP, with those walls and ten times the updates": "mlp, other walls, longer",
    }.items():
        rates = [critics(name, f"success_at_{temperature}", 50) for temperature in (0.1, 1, 2.4)]
        yield f"**On the grid,** … | {label} |", rates
    for label, name in {
        "L2": "l2, corridor",
        "MLP": "mlp, corridor",
        "L2, of a state with an action": "l2 with actions, corridor",
        "L2, with ten times the updates": "l2, corridor, longer",
        "MLP, with ten times the updates": "mlp, corridor, longer",
    }.items():
        updates = 10_000 if name.endswith("longer") else 1000
        errors = [critics(name, at, updates) for at in ("bellman_error", "minus_listed_error")]
        yield f"**In the corridor,** … | {label} |", critics(name, "success_at_1"), errors


@page("docs/methods/objects.md")
def objects():
    study = Results("objects")
    yield "`push-far` takes", study("push-far", "cpu_minutes"), study("push-far", "env_steps")
    yield "| With subgoals from the distance |", study("push-far", "success")
    yield "`agent.subgoals=false` |", study("push-far", "no_distance_success")
    for name in ("push", "pickup"):
        metrics = ("error", "idle_error", "error_share", "cpu_minutes")
        yield f"| `{name}-state` |", [study(name, metric) for metric in metrics]
    for label, results, name in (
        ("| `FetchPickAndPlace-v4` |", study, "fetch-pick-and-place"),
        ("| `FetchPush-v4` |", study, "fetch-push"),
        ("| `PandaPush-v3` |", study, "panda-push"),
        ("SAC+HER on `FetchPush-v4` |", Results("fetch-sb3"), "sb3-sac-her"),
    ):
        costs = results(name, "env_steps"), results(name, "cpu_minutes")
        yield label, results(name, "success"), ..., ..., costs


@page("docs/methods/ant.md")
def ant():
    study = Results("ant")
    for label, name in (
        ("`cqm`", "cqm"),
        ("`cmd1`", "cmd1"),
        ("`crl`", "crl-backward"),
        ("`sac`", "sac"),
    ):
        yield f"## Results … | {label} … | … |", study(name, "success"), study(name, "cpu_minutes")
    yield "Its eta is", study("cqm", "eta"), study("cqm", "invariance")
    bodies = Results("legs")
    yield "### In a maze … | `cqm` |", bodies("ant-maze", "success")
    yield "steered by the straight line to the goal |", bodies("ant-maze, straight line", "success")
    yield "they have", [each / 100 for each in bodies("ant-maze", "success", 40, "successes")]


@page("docs/methods/legs.md")
def legs():
    bodies = Results("legs")
    for name in sorted({row["name"] for row in bodies.rows if row["metric"] == "updates"}):
        bin = 40 if name == "ant-maze" else ...
        success, seeds = (flat(bodies(name, "success", bin, at))[-1] for at in ("value", "seeds"))
        costs = bodies(name, "updates"), bodies(name, "cpu_minutes")
        yield f"## Results … | `{name}` | … | … |", success, ..., ..., ..., seeds, costs
    yield "4 and 8 m it has", bodies("op3", "success")[:3]


@page("docs/methods/speed.md")
def speed():
    whole, metrics = Results("whole-runs"), ("wall_seconds", "training_seconds", "far_success")
    for name in {row["name"] for row in whole.rows}:
        preset, *keys, side = name.split()
        updates = dict(key.split("=") for key in keys).get("budget.updates")
        label = f"{int(updates):,} updates" if keys else {"now": "0.2.0", "before": "0.1.0"}[side]
        wall, training, success = (
            [whole(name, at), whole(name, at, field="interval") or []] for at in metrics
        )
        seeds = whole(name, "wall_seconds", field="seeds")
        yield f"| `{preset}`, {label} |", seeds, wall, training[0], success
    timed = Results("speed")
    for row in (row for row in timed.rows if row["metric"] == "ratio"):
        name, at = row["name"], row["at"]
        rate = next(each["metric"] for each in timed.rows if each["name"] == name)
        sides = [timed(side, rate, at) for side in (f"{name.partition('/')[0]}/farreach", name)]
        yield f"| `{name}`{f', batch {at}' if at else ''} |", sides, row["value"], row["interval"]
    yield "allocates at most", timed("mrn/farreach", "peak_mib")
    yield "Broadcasting takes", timed("mrn/broadcast", "peak_mib")
    race = [timed("far/cqm", "core_seconds_to_target", field=at) for at in ("value", "interval")]
    yield "| `cqm`, five seeds |", race
    for label, name in (("`qrl`", "qrl"), ("`cmd1`", "cmd1"), ("Stable-Baselines3", "sb3")):
        metrics = ("core_seconds_trained", "best_success")
        yield f"| {label} | not reached |", [timed(f"far/{name}", at) for at in metrics]


@page("docs/methods/scaling.md")
def scaling():
    for mode in ("collection", "training"):
        rates = Results(f"scaling-{mode}")(f"{mode}/actors", "steps_per_second")
        yield f"scaling-{mode}.json … |", rates, rates[1] / rates[0]
    gpu = Results("gpu-learner")
    sides = (gpu(f"cqm/train/cuda-{at}", "updates_per_second") for at in ("eager", "graph"))
    for task, eager, graph in zip(("point-maze", "ant"), *sides, strict=True):
        yield f"As a CUDA graph … | `{task}` |", eager, graph, graph / eager
    for file in ("actors-slow", "actors-many", "actors-fast"):
        timed = Results(file)
        for name in {row["name"] for row in timed.rows}:
            count = name.removeprefix("actors=").replace("auto", "`auto`")
            figures = [timed(name, at) for at in ("training_seconds", "far_success")]
            yield f"{file}.json) | {count} |", figures, timed(name, "far_success", field="seeds")
    one, many = Results("actors-slow"), Results("actors-many")("actors=16", "training_seconds")
    yield "reach far goals", one("actors=1", "training_seconds") / many
    yield "waits alone come to", 0.02 * one("actors=1", "env_steps") / many
    driver, replay = Results("driver"), Results("replay")
    metrics = ("driver_cores", "rollouts_per_second", "busy_share")
    yield "driver.json … |", [driver("stand-ins", at) for at in metrics]
    small, large = replay("replay", "batches_per_cpu_second")
    yield "One core serves", small, ..., ..., large, replay("replay", "cost_ratio")


@page("docs/how-to/resilience.md")
def resilience():
    audit = ("episodes_acknowledged", "episodes_lost", "episodes_doubled")
    for label, file, name in (
        ("files", "chaos", "files"),
        ("Redis", "chaos", "redis"),
        ("a bucket", "chaos-stores", "s3"),
        ("two Redis servers", "chaos-stores", "two-redis"),
    ):
        values = [Results(file)(name, metric) for metric in ("faults", *audit, "success")]
        yield f"### Faults … | {label} |", values
    for label, name in (
        ("A flipped bit in a record", "flipped-byte"),
        ("A deleted record", "deleted-record"),
        ("A flushed Redis", "flushed-redis"),
        ("A failover", "failover"),
    ):
        metrics = ("steps_lost", "steps_collected", "steps_in_log", "far_success")
        yield f"| {label} |", [Results("salvage")(name, metric) for metric in metrics]
    for file, name in (("node-loss-maze", "point-maze"), ("node-loss-reach", "reach")):
        yield f"{file}.json … |", [Results(file)(name, metric) for metric in audit]
    for words, metric in (("of Ray held", "memory_mib"), ("directory went from", "disk_mib")):
        first, *_, last = Results("soak")("soak", metric)
        yield words, first, last


@page("docs/methods/arm-tasks.md")
def arm_tasks():
    for task in ("reach", "door", "push", "pickup"):
        metrics = ("error", "idle_error", "success", "env_steps", "updates", "cpu_minutes")
        yield f"| `{task}-state` |", [Results("state-sac")(f"{task}-state", at) for at in metrics]
        counted = ("frames", "steps", "state_steps")
        rates = [Results("rendering")(task, f"{each}_per_cpu_second") for each in counted]
        yield f"A CPU-second gives … | {task.title()} |", rates


@page("docs/methods/pa-sf.md")
def pa_sf():
    study, ablation = Results("pa-sf"), Results("pa-ablation")

    def both(results, name, *measures):
        splits = [f"{split}_{measure}" for measure in measures for split in ("train", "unseen")]
        return [results(name, at) for at in splits if (name, at) != ("reach/oracle", "train_ler")]

    for method in ("pa-sf", "skew-fit", "skew-fit-rad", "misa", "dbc", "oracle"):
        name, label = f"reach/{method}", "The oracle" if method == "oracle" else f"`{method}`"
        paper = study(
            name, f"{'train' if method == 'oracle' else 'unseen'}_error", ..., "reference"
        )
        rest = both(study, name, "ler", "probe"), study(name, "cpu_minutes")
        yield f"### Reach … | {label} … | … |", both(study, name, "error"), paper, rest
    yield "### Reach … | Doing nothing |", study("reach/pa-sf", "idle_error")
    for method in ("pa-sf-no-diff", "pa-sf-no-alignment-loss", "pa-sf-unaligned"):
        name = f"reach/{method}"
        values = both(ablation, name, "error", "ler", "probe"), ablation(name, "cpu_minutes")
        yield f"### Reach … | `{method}` | … |", values
    errors = [study(f"reach/{method}", "unseen_error") for method in ("pa-sf", "skew-fit")]
    yield "PA-SF's error is", errors[0] / errors[1]
    intervals = [
        study(f"reach/{at}", "unseen_error", ..., "interval") for at in ("pa-sf", "skew-fit")
    ]
    yield "intervals of their means,", intervals
    for task, unit in (("door", "rad"), ("push", "m"), ("pickup", "m")):
        for method in ("pa-sf", "skew-fit"):
            name = f"{task}/{method}"
            beside = study(name, "unseen_error", ..., "reference"), study(name, "idle_error")
            rest = both(study, name, "ler", "probe"), study(name, "cpu_minutes")
            label = f"| {task.title()} ({unit}) | `{method}` |"
            yield label, both(study, name, "error"), beside, rest


@page("docs/methods/pa-cqm.md")
def pa_cqm():
    maze, arms = Results("far-unseen"), Results("pictures")
    kinds = ("photograph", "footage", "light", "distractors", "colour", "camera", "goal")
    splits = ("success", "unseen_success", "hard_success")
    for name in {row["name"] for row in maze.rows}:
        yield f"### The visual maze … | `{name}` |", [maze(name, split) for split in splits]
        costs = maze(name, "updates", field="seeds"), maze(name, "cpu_minutes")
        by_kind = [maze(name, f"{kind}_success") for kind in kinds]
        yield f"| Success at 24–28 m … | `{name}` |", by_kind, costs
    for name in {row["name"] for row in arms.rows} - {"push-far/pa-cqm"}:
        errors = [arms(name, f"{at}_error") for at in ("idle", "train", "unseen", "hard")]
        costs = [arms(name, at) for at in ("env_steps", "cpu_minutes")]
        yield f"| Final error … | `{name}` |", errors, arms(name, "updates", field="seeds"), costs
        yield f"| In the hard suite … | `{name}` |", [arms(name, f"{at}_error") for at in kinds]
    yield "within 0.1 m. It took", arms("push-far/pa-cqm", "cpu_minutes")
    yield "| Success of `push-far` … | Training |", [arms("push-far/pa-cqm", at) for at in splits]
    door = [Results("pa-sf")("door/pa-cqm", f"{at}_error") for at in ("train", "unseen", "idle")]
    yield "With seed 0 it ends", door[:2], door[1] / door[2]
    yield "Its seeds have", maze("pa-cqm", "camera_success", field="by_seed")
    yield "the farthest bin has", [arms("push-far/pa-cqm", f"{at}_success") for at in kinds[2:5:2]]
    outside = Results("two-room")
    yield "Doing nothing ends", outside("do nothing", "error")
    yield "with 30 pairs, in", outside("run", "cpu_minutes")
    yield (
        "| TwoRoom |",
        [outside(at, of) for at in ("train", "unseen") for of in ("error", "success")],
    )


@page("docs/how-to/own-environments.md")
def own_environments():
    mazes = Results("gym-mazes")
    for maze in ("PointMaze_UMaze-v3", "PointMaze_Medium-v3"):
        sides = [f"{maze} {side}" for side in ("cqm", "SB3 SAC+HER")]
        successes = [mazes(at, "success", ..., of) for at in sides for of in ("value", "interval")]
        yield f"| `{maze}` |", successes, mazes(sides[0], "cpu_seconds")


@page("docs/how-to/offline-data.md")
def offline_data():
    memory = Results("dataset-memory")
    for label, name in (("`.npz`", "npz"), ("HDF5", "hdf5"), ("Minari", "minari")):
        values = memory(name, "peak_mib"), memory(name, "growth_over_replays")
        yield f"| Format | Peak … | {label} |", values
    study = Results("ogbench")
    for name in {row["name"] for row in study.rows if row["metric"] == "updates" and row["seeds"]}:
        shares = [*study(name, "task_success"), study(name, "success")]
        published = study(name, "success", field="reference")
        if name.endswith("/cqm"):
            published = study(name, "best_published_success", field="reference")
        counts = study(name, "success", field="seeds"), study(name, "updates")
        printed = [100 * published] if published else []
        yield f"| Task 1 … | `{name}` |", [100 * at for at in shares], counts, printed
    seeds = [study(f"{size}/cqm", "success", field="by_seed") for size in ("large", "giant")]
    yield "The worst seeds of", [100 * min(each.values()) for each in seeds]
    cube = study("cube/cqm", "success", field="by_seed")
    yield "where the worst seed of `cqm` has", 100 * min(cube.values())
    yield "A run of `cqm` in `giant` takes", study("giant/cqm", "cpu_minutes")


@page("docs/how-to/notebooks.md")
def notebooks():
    act = Results("act")
    for label, name in (
        ("with the extra `onnx`", "act"),
        ("in torch, on one thread", "act in torch"),
    ):
        median = [act(name, "median_ms", field=field) for field in ("value", "interval")]
        yield f"| {label} |", median, act(name, "p99_ms")
    yield "The first call took", act("act", "first_call_ms") / 1000


@page("docs/how-to/runs.md")
def runs():
    steps, listing = Results("init-from"), Results("list-runs")
    metrics = ("steps_to_far", "env_steps", "far_success")
    for label, name in (("From nothing", "fresh"), ("With `--init-from`", "init_from")):
        yield f"| {label} |", [steps(name, metric, field="by_seed") for metric in metrics]
    shares = [steps("init_from", metric) / steps("fresh", metric) for metric in metrics[:2]]
    yield "| The ratio of their means |", shares
    yield "a success of", steps("source on the changed maze", "far_success")
    yield "the listing takes", listing("runs", "seconds"), listing("runs", "core_seconds")
    yield "marks exactly the", listing("runs", "marked_rightly")


@page("docs/methods/arms.md")
def arms():
    study = Results("arms")
    metrics = ("within_3_cm_at_100", "within_3_cm_at_end", "worst_cm_at_end")
    metrics += ("highest_share_of_a_speed_limit", "episodes_with_contact")
    for label, name in {
        "| UR5e |": "ur5e",
        "| Panda |": "panda",
        "starting at `home` |": "panda/home",
        "pointing down |": "ur5e-down",
        "with varied physics |": "ur5e-varied/off",
        "trained without |": "ur5e/off",
        "with `sac` |": "ur5e-sac",
    }.items():
        trained = name.partition("/")[0] if name not in ("panda/home", "ur5e/off") else None
        minutes = [study(trained, "cpu_minutes")] if trained else []
        yield label, [study(name, metric) for metric in metrics], minutes
    yield "Pointing down,", study("ur5e-down", "within_2_cm_and_10_degrees")
    yield "still turned by", study("panda", "joint_drift_in_second_half")
    kinds = ("idle", "train", "unseen", "worst_unseen")
    errors = [100 * study("ur5e-pictures", f"{kind}_error") for kind in kinds]
    yield "as a share of doing nothing |", errors, errors[2] / errors[0]
