"""`cqm` and the offline baselines on OGBench's stitch mazes and on its noisy cube."""

import json
from functools import partial
from statistics import fmean

from farreach.analysis.pages.comparison import BRACKETS
from farreach.analysis.pages.page import Section
from farreach.analysis.results.findings import Findings, Measures
from farreach.core.staging import Stage
from farreach.rundir.run import FORMAT, Run, read_record
from farreach.studies.offline import cube_data, stitch_data
from farreach.studies.study import Input, Study, Variant
from farreach.studies.success import played_again

TASKS = range(1, 6)
METHODS = ("cqm", "graph", "hiql", "gciql", "gcbc")
PUBLISHED = {
    "medium": {"qrl": 0.80, "hiql": 0.74, "gciql": 0.21, "gcbc": 0.23},
    "large": {"qrl": 0.84, "hiql": 0.13, "gciql": 0.31, "gcbc": 0.07},
    "giant": {"qrl": 0.50, "hiql": 0.0, "gciql": 0.0, "gcbc": 0.0},
    "cube": {"gciql": 0.99},
}
_EPISODES = 50  # for each task
# Sines of a state with 28 coordinates would be noise.
_CUBE_KEYS = {"agent.waves": 0, "agent.frequencies": (0.02, 0.55), "agent.hidden": (256, 256)}


def _variant(data: str, method: str) -> Variant:
    # A run's own evaluation does not tell the tasks apart, so the study plays them itself.
    keys: dict[str, object] = {"method": method, "evaluation.episodes": len(TASKS)}
    if data == "cube":
        keys |= {"task.gym_id": "ogbench:cube-single-v0", **({} if method == "cqm" else _CUBE_KEYS)}
        made = Input("task.dataset", "cube-single-noisy-v0.npz", cube_data.write)
    else:
        keys |= {"task.gym_id": f"ogbench:pointmaze-{data}-v0"}
        name = f"pointmaze-{data}-stitch-v0.npz"
        made = Input("task.dataset", name, partial(stitch_data.write, data))
    best = ("best_published_success", None), max(PUBLISHED[data].values())
    own = [(("success", None), PUBLISHED[data][method])] if method in PUBLISHED[data] else []
    return Variant(
        f"{data}/{method}",
        "ogbench",
        keys,
        seeds=1 if data == "cube" and method != "cqm" else 3,
        quick={} if data in ("medium", "cube") and method in ("cqm", "hiql") else None,
        paper=dict([*own, best]),
        needs="ogbench",
        input=made,
    )


def _measures(run: Run) -> Measures:
    """Its episodes take up to a minute, so their result is kept with the run."""
    kept = run.path / "tasks.json"
    if not kept.exists():
        trial, outcomes = played_again(run, _EPISODES * len(TASKS))
        tasks = trial.groups[0].start[:, 1] + 1  # a start is a seed and an index of the options
        played = {
            "format": FORMAT,
            "success": [outcomes.success[tasks == at].mean() for at in TASKS],
        }
        Stage(run.path).write(kept, json.dumps(played).encode())
    rates = read_record(kept.read_bytes(), kept)["success"]
    each: Measures = {("task_success", at): rates[at - 1] for at in TASKS}
    return {("success", None): fmean(rates), **each}


def _sections(findings: Findings) -> list[Section]:
    columns: dict[str, tuple[str, float | None]] = {"All": ("success", None)}
    columns |= {f"Task {at}": ("task_success", at) for at in TASKS}
    columns["The paper's best method"] = "best_published_success", None
    caption = f"Success in {_EPISODES} episodes of each task. {BRACKETS}"
    by_data = {
        data: [name for name in findings.measures if name.startswith(f"{data}/")]
        for data in PUBLISHED
    }
    return [
        Section(data.title(), caption, table=findings.table(columns, names))
        for data, names in by_data.items()
        if names
    ]


STUDY = Study(
    title="OGBench: stitching in mazes, and moving a cube",
    source="The results table of “OGBench: Benchmarking Offline Goal-Conditioned RL”",
    variants=[_variant(data, method) for data in PUBLISHED for method in METHODS],
    quick={"budget.updates": 1000},
    measure=_measures,
    sections=_sections,
    differences=[
        ("Data", "Its published files.", "Made anew by its recipe, unless you supply those."),
        ("Training", "A million updates on a GPU.", "The updates in the table below, on one core."),
        (
            "Networks",
            "Three layers of 512 units.",
            "Two smaller, on Fourier features in mazes.",
        ),
        ("hiql's subgoals", "A learned vector of unit length.", "A direction in goal space."),
    ],
)
