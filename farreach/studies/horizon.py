"""Learned distances on the grid: success by distance, and eta against planning invariance."""

from dataclasses import replace
from typing import Any

from farreach.analysis.figures import plots
from farreach.analysis.figures.canvas import AMBER, BLUE, GREEN, INK, PINK, RED, svg
from farreach.analysis.pages.page import Panel, Section
from farreach.analysis.results.findings import Findings, Measures
from farreach.config.stored import Stored
from farreach.rundir.run import Run
from farreach.studies import invariance
from farreach.studies.study import Study, Variant
from farreach.studies.success import published, success_sections
from farreach.studies.tabular import DISTANCES, FINAL_ONLY, GRID_DIFFERENCES, RANDOM
from farreach.trained.evaluator import Trial
from farreach.trained.loading import load

SEEDS = 3
PUBLISHED: dict[str, Measures] = {
    "cmd1": {**published(DISTANCES, [1, 1, 0.99, 0.81, 0.49]), ("eta", None): 0.8},
    "crl-l2-backward": {**published(DISTANCES, [1, 0.94, 0.57, 0.07, 0]), ("eta", None): 0.5},
    "crl-mlp-backward": published(DISTANCES, [1, 0.86, 0.05, 0, 0]),
}
LOSS_LOOKS = {"backward": ("^", "-"), "forward": ("v", "--"), "symmetric": ("D", ":")}
CRITIC_DIFFERENCES = [
    (
        "Inputs",
        "No features are described.",
        "Coordinates with their sines and cosines, the same for every method.",
    ),
    (
        "Networks",
        "2×32 Swish units and 16 outputs.",
        "For the paper's methods, 2×64 and 64 outputs. The MLP critic joins 16 of each.",
    ),
    (
        "Critics",
        "Its one listing scores pairs of states.",
        "They score a state with an action, and are never shown where an action would lead.",
    ),
]


def _variant(name: str, keys: dict[str, str], colour: str, marker: str, line: str = "-") -> Variant:
    quick: dict[str, Any] | None = {} if keys.get("agent.loss", "backward") == "backward" else None
    look = {"color": colour, "marker": marker, "linestyle": line}
    return Variant(name, "grid", FINAL_ONLY | keys, SEEDS, quick, PUBLISHED.get(name, {}), look)


def _measures(run: Run) -> Measures:
    """With each bin's mean learned distance for a true step, as a share of the nearest bin's."""
    experiment, policy = Stored(run).experiment(), load(run)
    task, scoring = experiment.build_task(), experiment.config.evaluation
    scales = [
        float(policy.distance(pairs.start, pairs.goal).mean() / pairs.distance.mean())
        for pairs in Trial(task, scoring.episodes, scoring.seed).groups
    ]
    stretch: Measures = {
        ("distance_scale", edge): scale / scales[0] if scales[0] else None
        for edge, scale in zip(task.scoring.edges[1:], scales, strict=True)
    }
    return {**invariance.measures(run), **stretch}


def _scales(findings: Findings) -> list[Section]:
    example, places = findings.example, findings.places("distance_scale")
    series = [findings.series(name, "distance_scale", places) for name in findings.names]
    series = [replace(one, intervals=()) for one in series if None not in one.values]
    if not series:
        return []
    figure = plots.success(series, example["bins"], example["unit"], None, 3)
    top = max(1, *(one.numbers().max() for one in series))
    figure.axes[0].set(ylabel="Learned over true distance", ylim=(0, 1.05 * top))
    caption = (
        "The mean learned distance of a bin's test pairs over their mean true distance, with the "
        "nearest bin set to 1. Where a line falls, far places have been folded together. The "
        "triangle inequality does not prevent that: it bounds a distance from above alone."
    )
    panel = Panel(svg(figure), "Learned over true distance")
    return [Section("How far each distance keeps its scale", caption, [panel], "large")]


def _sections(findings: Findings) -> list[Section]:
    return [
        *success_sections(findings),
        invariance.against_eta(findings),
        *invariance.sections(findings),
        *_scales(findings),
    ]


STUDY = Study(
    title="Horizon generalisation and invariance to planning",
    source="Figures 4, 6 (bottom) and 7 of “Invariance to Planning in Goal-Conditioned RL”",
    variants=[
        _variant("cqm", {"method": "cqm"}, BLUE, "o"),
        _variant("qrl", {"method": "qrl"}, INK, "*"),
        _variant("cmd1", {"method": "cmd1"}, RED, "s"),
        _variant("sac", {"method": "sac"}, AMBER, "P"),
        *(
            _variant(
                f"crl-{critic}-{loss}",
                {"method": "crl", "agent.critic": critic, "agent.loss": loss},
                colour,
                *look,
            )
            for critic, colour in (("l2", GREEN), ("mlp", PINK))
            for loss, look in LOSS_LOOKS.items()
        ),
        RANDOM,
    ],
    quick={"budget.updates": 1000, "evaluation.episodes": 40},
    measure=_measures,
    sections=_sections,
    differences=[
        *GRID_DIFFERENCES,
        ("Methods", "CMD-1, CRL and the random policy.", "Also cqm, qrl and sac."),
        *CRITIC_DIFFERENCES,
        (
            "Training",
            "Batch 256, γ 0.9, Adam at 3e-3. The number of updates is not given.",
            "For the paper's methods, batch 128, γ 0.99, and 3,000 updates of Adam from 3e-3 "
            "along a cosine. The others' settings are in their configurations below.",
        ),
        (
            "Policy",
            "The temperature of the neural methods is not given.",
            "Boltzmann, at a temperature tuned on other pairs: 2.4 nats for cmd1 and crl. Its "
            "noise frees a policy from local minima, so it matters more than the critic does.",
        ),
        (
            "eta",
            "About 0.8 for CMD-1 and 0.5 for L2, by a rule that is not given.",
            "The geometric mean of success at 20 over 10, and at 40 over 20. On the published "
            "curves that rule gives 0.90 and 0.26.",
        ),
    ],
)
