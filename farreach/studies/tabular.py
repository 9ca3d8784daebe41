"""Hitting times on the grid, with and without path relaxation."""

from farreach.analysis.figures.canvas import GREY
from farreach.analysis.pages.page import Section
from farreach.analysis.results.findings import Findings
from farreach.studies import invariance
from farreach.studies.study import Study, Variant
from farreach.studies.success import published, success_sections

DISTANCES = [10.0, 20.0, 30.0, 40.0, 50.0]
FINAL_ONLY: dict[str, object] = {"evaluation.interim": 0}
RANDOM = Variant(
    "random",
    "grid",
    FINAL_ONLY | {"method": "random", "budget.updates": 1},
    seeds=10,  # its invariance is a ratio of two small rates
    paper=published(DISTANCES, [0.76, 0.35, 0.14, 0.05, 0.02]),
    look={"color": GREY, "marker": "x", "linestyle": "--"},
)
GRID_DIFFERENCES = [
    ("Walls", "Not released.", "Our own, on a 30×30 grid with the same five actions."),
    (
        "Data",
        "3,000 random walks of 50 steps, which join 14% of all pairs.",
        "As many, and as long, drawn anew for each seed. They join 11%.",
    ),
    (
        "Time limit",
        "Not released.",
        "1,500 steps, chosen so that the random policy scores about what the paper's does.",
    ),
    (
        "Test pairs",
        "1,000 at random, sorted into bins.",
        "200 in each bin, the same for every method and seed.",
    ),
    (
        "Pairs for invariance",
        "“Distant” ones.",
        "200 of the test pairs, evenly from the bins beyond 10 steps.",
    ),
    (
        "Published values",
        "Plots alone.",
        "Read off the plots of a later version of the paper, so good to a few hundredths.",
    ),
]


def _sections(findings: Findings) -> list[Section]:
    return [*success_sections(findings), *invariance.sections(findings)]


STUDY = Study(
    title="Tabular horizon generalisation",
    source="Figure 6 (top) of “Invariance to Planning in Goal-Conditioned RL”",
    variants=[
        Variant(
            "tabular-relaxed",
            "grid",
            FINAL_ONLY | {"method": "tabular-relaxed"},
            seeds=3,
            paper=published(DISTANCES, [1, 0.97, 0.95, 0.94, 0.92]),
        ),
        Variant(
            "tabular",
            "grid",
            FINAL_ONLY | {"method": "tabular"},
            seeds=3,
            paper=published(DISTANCES, [1, 0.85, 0.58, 0.32, 0.13]),
        ),
        RANDOM,
    ],
    quick={"evaluation.episodes": 40},
    measure=invariance.measures,
    sections=_sections,
    differences=[
        *GRID_DIFFERENCES,
        (
            "Policy",
            "Given both as exp(−0.1·d) and as a temperature of 0.1.",
            "exp(−0.1·d). At a temperature of 0.1 it sticks in local minima.",
        ),
        (
            "Hitting times",
            "Means over the walks. Pairs that no walk joins are not described.",
            "Means over 614,400 steps drawn from the walks' 150,000, each with the rest of its "
            "walk. A pair that nothing joins is twice as far as the farthest that is joined.",
        ),
    ],
)
