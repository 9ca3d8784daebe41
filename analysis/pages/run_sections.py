"""The sections that a run's records give by themselves: results and learning curves."""

from collections.abc import Sequence

import matplotlib
import numpy as np

from farreach.analysis.figures import plots
from farreach.analysis.figures.canvas import SPLIT_LOOKS, look, short, svg
from farreach.analysis.figures.plots import Series
from farreach.analysis.measures.horizon import SOLVED, generalisation
from farreach.analysis.pages.page import Panel, Section
from farreach.analysis.results.numbers import surviving
from farreach.analysis.results.tables import (
    Record,
    Table,
    by_split,
    domain_table,
    drift_table,
    number,
    span,
    split_means,
    success_table,
)
from farreach.core.task import Array, Scoring

LOSS_POINTS = 400  # a longer curve is averaged down to this many


def success_sections(evaluation: Record, method: str, scoring: Scoring) -> list[Section]:
    moment = "at any step" if scoring.ends_at_goal else "at its last step"
    if terms := scoring.terms:
        caption = (
            f"An episode succeeds by {terms['success']}, {moment}. The environment drew the starts "
            f"and goals, and their distance is {terms['distance']}. "
        )
    else:
        caption = (
            f"An episode succeeds if it is within {scoring.threshold:g} {scoring.unit} of its goal "
            f"{moment}. "
        )
    caption += "Bars are 95% Wilson intervals over start-goal pairs, for this one seed."
    if scoring.train_radius is not None:
        caption += " Training episodes started only at the shaded distances."
    if "domains" in evaluation:
        caption += " Each line pools the domains of its split, which share their pairs."
    panel = Panel(svg(plots.run_success(evaluation, method)), "Success against true distance")
    legend = "A bin includes its upper edge. Brackets hold the 95% interval."
    if "last_step_bins" in evaluation:
        legend += " The same episodes ran on to their time limit, for success at the last step"
        legend += " in the first training domain." if "domains" in evaluation else "."
    sections = [
        Section("Success by distance", caption, [panel], "large"),
        Section("Success in numbers", legend, table=success_table(evaluation)),
    ]
    far = scoring.train_radius is not None or (scoring.ends_at_goal and not scoring.terms)
    if far and evaluation["doublings"]:
        sections.append(_doublings(evaluation))
    return sections


def _doublings(evaluation: Record) -> Section:
    spans = {bin["high"]: span(bin) for bin in evaluation["bins"]}
    rows = [
        [step["split"], spans[step["near"]], spans[step["far"]], number(step["eta"])]
        for step in generalisation(evaluation)["doublings"]
    ]
    unit = evaluation["unit"]
    return Section(
        "eta at each doubling of the distance",
        "Success in the farther bin over success in the nearer, or 0 if the nearer has none. The "
        "headline eta is the geometric mean on the training split. Reach is 1 + η/(1 − 2η), and "
        f"unbounded from η = ½. It is undefined unless {SOLVED:.0%} of near goals are reached.",
        table=Table(["Split", f"From ({unit})", f"To ({unit})", "eta"], rows, names=3),
    )


def domain_sections(evaluation: Record) -> list[Section]:
    unit = evaluation["unit"]

    def panel(measure: str, title: str, baseline: tuple[str, float] | None = None) -> Panel:
        rows = [
            Series(short(domain["name"]), SPLIT_LOOKS[domain["split"]], [domain[measure]])
            for domain in evaluation["domains"]
            if domain[measure] is not None
        ]
        return Panel(svg(plots.dots(rows, title, baseline)), f"{title} in each domain")

    sections = [
        Section(
            "Control and perception in each domain",
            "Circles are training domains; the others were held out. The error is the mean at an "
            "episode's end. The probe reads the true state off the nearest latent in the first "
            "training domain. Lower is better in both.",
            [
                panel(
                    "error", f"Final error ({unit})", ("doing nothing", evaluation["idle_error"])
                ),
                panel("probe", f"Probe error ({unit})", ("chance", evaluation["chance_probe"])),
            ],
        ),
        Section(
            "Domains in numbers",
            f"Doing nothing has an error of {number(evaluation['idle_error'], 3)} {unit}. LER is "
            "the relative distance of a state's latent from its latent in the first domain. A "
            "collapsed encoder has a perfect LER too, and then a probe error near chance, "
            f"{number(evaluation['chance_probe'], 3)} {unit}.",
            table=domain_table(evaluation),
        ),
    ]
    if "drift" in evaluation:
        caption = (
            "The same starts and random actions in each domain, and the farthest that an episode "
            "came from its twin in the first. Aligned sampling takes such twins for one state."
        )
        sections.append(Section("Drift between domains", caption, table=drift_table(evaluation)))
    return sections


def calibration_section(true: Array, learned: Array, scoring: Scoring) -> Section:
    varies = np.isfinite(learned).all() and np.ptp(learned) > 0 and np.ptp(true) > 0
    correlation = float(np.corrcoef(true, learned)[0, 1]) if varies else None
    figure = plots.calibration(true, learned, scoring.unit, scoring.train_radius)
    plots.named_distance(figure, scoring.terms, scoring.unit)
    title = f"Learned against {'measured' if scoring.terms else 'true'} distance"
    return Section(
        title,
        f"{len(true)} start-goal pairs, drawn as for the evaluation. Their correlation is "
        f"{number(correlation, 3)}. The learned distance is in the method's own unit.",
        [Panel(svg(figure), title)],
    )


def training_sections(metrics: Sequence[Record], evaluation: Record) -> list[Section]:
    latest = [{**evaluation, "kind": "evaluation"}] if "updates" in evaluation else []
    evaluations = surviving([*metrics, *latest], "evaluation")
    sections = []
    if len(evaluations) > 1:
        caption = "Points before the last come from fewer episodes, and so are noisier."
        sections.append(Section("Learning curves", caption, _curves(evaluations)))
    if losses := _losses(surviving(metrics, "train")):
        caption = "With the method's multipliers, each as a mean over a block of updates."
        if restarts := sum(record["kind"] == "restart" for record in metrics):
            caption += f" Workers restarted: {restarts}. Updates that this undid are left out."
        sections.append(Section("Losses", caption, losses, "small"))
    return sections + _bottlenecks(metrics)


def _bottlenecks(metrics: Sequence[Record]) -> list[Section]:
    records = [record for record in metrics if record["kind"] == "bottleneck"]
    if not records:
        return []
    causes = records[-1]["causes"]
    total = sum(cause["seconds"] for cause in causes)
    rows = [[at["role"], at["advice"], f"{at['seconds'] / total:.0%}"] for at in causes]
    caption = "Each second counts for the role that the learners waited for, or else for them."
    if any(record["kind"] == "resume" for record in metrics):
        caption += " This is the time since the run was last resumed."
    if counts := [record["count"] for record in metrics if record["kind"] == "actors"]:
        caption += f" Actors followed demand, up to {max(counts):,} and at last {counts[-1]:,}."
    table = Table(["Bound by", "What would help", "Share of the time"], rows, names=2)
    return [Section("What bound the speed", caption, table=table)]


def _curves(evaluations: Sequence[Record]) -> list[Panel]:
    last = evaluations[-1]
    updates, unit = [record["updates"] for record in evaluations], last["unit"]
    figures = {
        "Success rate": plots.progress(updates, _success_curves(evaluations), "Success rate")
    }
    figures["Success rate"].axes[0].set_ylim(0, 1)
    for measure, title, baseline in (
        ("error", f"Final error ({unit})", last.get("idle_error")),
        ("ler", "LER", None),
        ("probe", f"Probe error ({unit})", None),
    ):
        means = [split_means(record, measure) for record in evaluations]
        series = [
            Series(
                f"{split} domains" if "domains" in last else "policy",
                SPLIT_LOOKS[split],
                [mean.get(split) for mean in means],
            )
            for split in means[-1]
        ]
        if series:
            figures[title] = plots.progress(updates, series, title, baseline)
    errors = [record.get("bellman_error") for record in evaluations]
    if errors[-1] is not None:
        series = [Series("critic", SPLIT_LOOKS["train"], errors)]
        figures["Bellman error"] = plots.progress(updates, series, "Bellman error (nats)")
    return [Panel(svg(figure), f"{title} through training") for title, figure in figures.items()]


def _success_curves(evaluations: Sequence[Record]) -> list[Series]:
    """A line a bin; with several splits, a line a split."""

    def rate(record: Record, key: str, value: object) -> float | None:
        bins = [bin for bin in record["bins"] if bin[key] == value]
        episodes = sum(bin["episodes"] for bin in bins)
        return sum(bin["successes"] for bin in bins) / episodes if episodes else None

    last = evaluations[-1]
    if len(splits := by_split(last["bins"])) > 1:
        return [
            Series(
                f"{split} domains",
                SPLIT_LOOKS[split],
                [rate(one, "split", split) for one in evaluations],
            )
            for split in splits
        ]
    shades = matplotlib.colormaps["viridis"](np.linspace(0.85, 0, len(last["bins"])))
    return [
        Series(
            f"{span(bin)} {last['unit']}",
            look(index) | {"color": shades[index]},
            [rate(one, "high", bin["high"]) for one in evaluations],
        )
        for index, bin in enumerate(last["bins"])
    ]


def _losses(records: Sequence[Record]) -> list[Panel]:
    """A curve has gaps where its phase of training was not the one running."""
    panels = []
    for name in dict.fromkeys(name for record in records for name in record["losses"]):
        points = np.array([(one["updates"], one["losses"].get(name)) for one in records], float)
        parts = np.array_split(np.ma.masked_invalid(points), min(len(points), LOSS_POINTS))
        updates, values = np.array([part.mean(axis=0).filled(np.nan) for part in parts]).T
        panels.append(Panel(svg(plots.loss(name, updates, values)), f"{name} through training"))
    return panels
