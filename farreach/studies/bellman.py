"""The Bellman error of two contrastive critics, neither of which is trained on it."""

import numpy as np

from farreach.actors.walks import DISCOUNT, walk
from farreach.analysis.figures import plots
from farreach.analysis.figures.canvas import svg
from farreach.analysis.measures.consistency import bellman_error
from farreach.analysis.pages.comparison import BRACKETS, INTERVALS
from farreach.analysis.pages.page import Panel, Section
from farreach.analysis.results.findings import Findings, Measures
from farreach.analysis.results.numbers import surviving
from farreach.analysis.results.tables import number
from farreach.config.stored import Stored
from farreach.core.streams import stream
from farreach.core.task import Array
from farreach.envs.grid.task import Grid
from farreach.envs.maze.text import FLOOR
from farreach.rundir.run import Run
from farreach.studies.horizon import CRITIC_DIFFERENCES
from farreach.studies.study import Study, Variant
from farreach.studies.success import success

SEEDS = 5
KEYS = {
    "method": "crl",
    "agent.loss": "backward",
    "task.bins": [100, 112],
    "evaluation.interim": 9,
    "evaluation.interim_episodes": 1,  # only the Bellman error is read from them
}


def _exact_errors(run: Run) -> Measures:
    """Of the critic that InfoNCE would learn from endless walks, and of half its distances."""
    experiment = Stored(run).experiment()
    task, scoring = Grid(experiment.config.task, experiment.inputs), experiment.config.evaluation
    cells = np.argwhere(task.floor_plan() == FLOOR)[:, ::-1]
    moves = (task.true_distance(cells[:, None], cells) == 1) / task.spec.action_size
    moves += np.diag(1 - moves.sum(axis=1))
    # A goal is k steps on, by the discount, within what is left of the walk.
    steps = np.arange(task.spec.episode_steps)
    weights = np.tril(np.tile(DISCOUNT**steps, (len(steps), 1)))
    weights = (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0)
    chances = sum(weights[k] * np.linalg.matrix_power(moves, k + 1) for k in steps)
    logits = np.log(np.maximum(chances, 1e-12))  # for goals beyond a walk's length
    distances = np.maximum(np.diag(logits) - logits, 0)
    walks = walk(task, scoring.critic_batch, stream(scoring.seed, "walks"))

    def rows(positions: Array) -> Array:
        numbers: Array = (positions[:, None] == cells).all(axis=2).argmax(axis=1)
        return numbers

    here, there = (distances[rows(at)][:, rows(walks.goals)] for at in (walks.first, walks.second))
    return {
        (metric, None): bellman_error(scale * here, scale * there, walks.arrived, DISCOUNT)
        for metric, scale in (("exact_bellman_error", 1), ("halved_bellman_error", 0.5))
    }


def _measures(run: Run) -> Measures:
    records = surviving(run.metrics, "evaluation")
    return {
        **{key: value for key, value in success(run).items() if key[0] == "success"},
        **{("bellman_error", record["updates"]): record["bellman_error"] for record in records},
        **_exact_errors(run),
    }


def _sections(findings: Findings) -> list[Section]:
    names, updates = findings.names, findings.places("bellman_error")
    near, far = findings.places("success")[0], findings.places("success")[-1]
    curves = [findings.series(name, "bellman_error", updates) for name in names]
    exact, halved = (
        findings.get(names[0], f"{kind}_bellman_error").value for kind in ("exact", "halved")
    )
    level = plots.Series("exact critic", plots.BASELINE_LOOK, [exact] * len(updates))
    errors = plots.progress([int(at) for at in updates], [*curves, level], "Bellman error (nats)")
    for curve in curves:
        band = {"color": curve.look["color"], "alpha": 0.2, "linewidth": 0}
        errors.axes[0].fill_between(updates, *curve.bounds(), **band)
    rates = [findings.series(name, "success", [near, far]) for name in names]
    example = findings.example
    chance = plots.chance_series(example["random_bins"])
    successes = plots.success([*rates, chance], example["bins"], example["unit"], None, 3)
    columns = {
        f"Success within {near:g} steps": ("success", near),
        f"Success beyond {near:g} steps": ("success", far),
        "Final Bellman error": ("bellman_error", updates[-1]),
    }
    return [
        Section(
            "Success near and far, and the Bellman error",
            f"{INTERVALS} The paper finds that the L2 critic generalises farther than the MLP, and "
            "has the lower error throughout training. The exact critic is worked out from the "
            "maze. Its error is not zero, since the target has one next state and not their mean, "
            f"and with its distances halved it scores {number(halved, 3)}: the measure rewards a "
            "flat critic as well as a consistent one.",
            [
                Panel(svg(successes), "Success on near and far goals"),
                Panel(svg(errors), "Bellman error through training"),
            ],
        ),
        Section(
            "In numbers",
            f"{BRACKETS} The paper's text gives the order of the two critics, and no values.",
            table=findings.table(columns, digits=3),
        ),
    ]


STUDY = Study(
    title="Horizon generalisation and the Bellman error",
    source="Figure 9 of “Invariance to Planning in Goal-Conditioned RL”",
    variants=[
        Variant(f"crl-{critic}", "s-maze", KEYS | {"agent.critic": critic}, SEEDS)
        for critic in ("l2", "mlp")
    ],
    quick={"budget.updates": 500, "evaluation.episodes": 40, "evaluation.interim": 4},
    measure=_measures,
    sections=_sections,
    differences=[
        ("Maze and data", "3,000 random walks of 10 steps.", "The same, in a 113-cell corridor."),
        ("Time limit", "Not released.", "1,500 steps, as on the grid."),
        (
            "Test pairs",
            "“Easy” under 100 steps, and “distant” over.",
            "200 pairs of up to 100 steps, and 200 of 101 to 112.",
        ),
        *CRITIC_DIFFERENCES,
        (
            "Training",
            "Batch 256, γ 0.9, Adam at 3e-3. The number of updates is not given.",
            "Batch 128, γ 0.9, 2,000 updates of Adam from 3e-3 along a cosine.",
        ),
        ("Policy", "Its temperature is not given.", "Boltzmann, at a temperature tuned to 3 nats."),
        (
            "Bellman error",
            "Its listing hands probabilities to a function that takes their logarithms.",
            "The KL divergence that the listing means, on 256 walks that no learner sees. So the "
            "two scales cannot be compared, and only the order of the critics can.",
        ),
        ("Intervals", "Standard errors over 10 seeds.", "Student's 95% intervals over 5."),
    ],
)
