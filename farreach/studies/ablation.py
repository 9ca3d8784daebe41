"""What each loss of `cqm` is worth, and its look-ahead."""

from farreach.analysis.measures.intervals import student
from farreach.analysis.pages.comparison import BRACKETS
from farreach.analysis.pages.page import Section
from farreach.analysis.results.findings import NOT_RUN, Findings, Measures
from farreach.analysis.results.tables import Table, estimate
from farreach.config.stored import Stored
from farreach.rundir.run import Run
from farreach.studies.study import Study, Variant
from farreach.studies.success import mean_success, played_again, success_sections

WITHOUT: dict[str, dict[str, float]] = {
    "contrast": {"agent.contrast_weight": 0},
    "spread": {"agent.spread_weight": 0},
    "trap": {"agent.trap_weight": 0},
    "step": {"agent.step_tolerance": 1e6},  # which is never exceeded, so its weight dies away
}
_MAZES = ("rooms", "one-way")
_PARTS = dict.fromkeys(_MAZES, WITHOUT) | {
    "push-far": WITHOUT | {"ground": {"agent.ground_weight": 0.0}}
}


def _variants(task: str) -> list[Variant]:
    preset, keys = ("point-maze", {"task.maze": task}) if task in _MAZES else (task, {})
    changes: dict[str, dict[str, float]] = {"whole": {}}
    changes |= {f"no-{part}": off for part, off in _PARTS[task].items()}
    return [
        Variant(
            f"{task}/{name}",
            preset,
            {"evaluation.interim": 0, "agent.contrast_weight": 1, **keys, **off},
            seeds=3 if task in _MAZES else 1,
            quick={} if task == "rooms" else None,
        )
        for name, off in changes.items()
    ]


def _measures(run: Run) -> Measures:
    """Training never looks ahead, so the same weights show what that is worth."""
    if Stored(run).values["agent.controller"] != "greedy":
        return mean_success(run)
    outcomes = played_again(run, lookahead=1)[1]
    return {**mean_success(run), ("no_lookahead_success", None): outcomes.success.mean()}


def worth(whole: dict[int, float], without: dict[int, float]) -> tuple[float, list[float] | None]:
    """The mean success that is lost, and its interval, over the seeds that both have."""
    losses = [whole[seed] - without[seed] for seed in whole if seed in without]
    return sum(losses) / len(losses), student(losses, -1, 1)


def _shares(findings: Findings, task: str) -> Table:
    whole = findings.get(f"{task}/whole", "mean_success")
    others = {part: findings.get(f"{task}/no-{part}", "mean_success") for part in _PARTS[task]}
    if task in _MAZES:
        others["look-ahead"] = findings.get(f"{task}/whole", "no_lookahead_success")
    rows = [["nothing", whole.text(3), ""]]
    for part, found in others.items():
        paired = whole.defined.keys() & found.defined.keys()
        lost = estimate(*worth(whole.defined, found.defined), 3) if paired else NOT_RUN
        rows.append([part, found.text(3), lost])
    return Table(["Without", "Mean success over the bins", "Lost, seed for seed"], rows)


def _sections(findings: Findings) -> list[Section]:
    sections = []
    for task in _PARTS:
        names = [name for name in findings.names if name.startswith(f"{task}/")]
        if names:
            curves = success_sections(findings, names=names)[0]
            title = f"What each part is worth in {task}"
            sections.append(Section(title, BRACKETS, curves.panels, table=_shares(findings, task)))
    return sections


STUDY = Study(
    title="The parts of cqm",
    source="No paper: cqm without each of its losses, and without looking ahead",
    variants=[variant for task in _PARTS for variant in _variants(task)],
    quick={"budget.updates": 1000, "evaluation.episodes": 25},
    measure=_measures,
    sections=_sections,
    differences=[],
)
