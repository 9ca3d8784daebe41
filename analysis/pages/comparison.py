"""The page that compares runs: means over seeds, with 95% intervals."""

from collections.abc import Sequence
from functools import partial
from textwrap import fill

from farreach.analysis.figures import plots
from farreach.analysis.figures.canvas import look, short, svg
from farreach.analysis.figures.plots import Series
from farreach.analysis.measures.horizon import generalisation, mean_eta
from farreach.analysis.pages.curve_sections import curve_sections
from farreach.analysis.pages.page import Page, Panel, Section
from farreach.analysis.results import numbers
from farreach.analysis.results.pooling import ABSENT, Failure, Pool
from farreach.analysis.results.tables import (
    UNDEFINED,
    Record,
    Table,
    by_split,
    number,
    overall_success,
    span,
    split_means,
)

INTERVALS = (
    "Means over seeds, with Student's 95% intervals. One seed has no interval, nor have seeds "
    "that agree exactly."
)
BRACKETS = "Means over seeds, with their 95% intervals in brackets."
OVERALL = "Overall is over all episodes, so each bin counts by its number of them."
NAMED_FAILURES = 5


def comparison_page(pools: Sequence[Pool], failures: Sequence[Failure]) -> Page:
    # Results share axes only if their task and their bins are the same.
    scales: dict[str, list[Pool]] = {}
    for pool in pools:
        task, spans = (
            pool.task.removeprefix("inputs/"),
            ", ".join(map(span, _splits(pool)["train"])),
        )
        scales.setdefault(f"{task}, at {spans} {pool.example['unit']}", []).append(pool)
    chapters = {
        scale: [
            *_errors(alike),
            *_success(alike),
            *curve_sections(alike, {pool.place: _legend(pool, alike) for pool in alike}),
            *_measures(alike),
            _runs(alike),
            *_differences(alike),
        ]
        for scale, alike in scales.items()
    }
    results = sum(len(pool.results) for pool in pools)
    subtitle = f"Runs with a result: {results}. Experiments: {len(pools)}."
    notices = []
    if failures:
        chapters["Runs without a result"] = [_failures(pools, failures)]
        names = [failure.name for failure in failures[:NAMED_FAILURES]]
        more = f", and {len(failures) - len(names)} more" if len(failures) > len(names) else ""
        notices.append(f"No result, so left out: {', '.join(names)}{more}. See the last table.")
    return Page("Comparison", subtitle, chapters, notices=notices)


def _failures(pools: Sequence[Pool], failures: Sequence[Failure]) -> Section:
    rows = []
    for failure in failures:
        own = (pool.name for pool in pools if pool.settings == failure.settings)
        method = f"{failure.settings['method']}, with no result" if failure.settings else UNDEFINED
        seed = UNDEFINED if failure.seed is None else str(failure.seed)
        rows.append([next(own, method), seed, failure.name, failure.why])
    return Section(
        "Failed and unfinished seeds",
        "No mean includes them. If they failed because training went badly, the means flatter.",
        table=Table(["Experiment", "Seed", "Run", "State"], rows, names=4),
    )


def _splits(pool: Pool) -> dict[str, list[Record]]:
    return by_split(pool.example["bins"])


def _success_in(split: str, place: int, evaluation: Record) -> float | None:
    success: float | None = by_split(evaluation["bins"])[split][place]["success"]
    return success


def _label(pool: Pool, alike: Sequence[Pool]) -> str:
    """Methods on one task go by their names alone, as in a paper. A table gives their keys."""
    methods = {other.method for other in alike}
    one_task = not any(key.startswith(("task.", "inputs/")) for key in pool.differences)
    return pool.title or (pool.method if one_task and len(methods) == len(alike) else pool.label)


def _legend(pool: Pool, alike: Sequence[Pool]) -> str:
    return fill(_label(pool, alike), 56)


def _name(pool: Pool, alike: Sequence[Pool]) -> str:
    """For a table's row: as in the legend, without the keys."""
    return pool.method if _label(pool, alike) == pool.method else pool.name


def _by_split(header: list[str], rows: list[list[str]]) -> Table:
    """Its second column is the split, which is left out if there is but one."""
    if len({row[1] for row in rows}) > 1:
        return Table(header, rows, names=2)
    return Table([header[0], *header[2:]], [[row[0], *row[2:]] for row in rows])


def _success(alike: Sequence[Pool]) -> list[Section]:
    evaluations = [pool.example for pool in alike]
    unit, bins = evaluations[0]["unit"], by_split(evaluations[0]["bins"])["train"]
    radii = {evaluation["train_radius"] for evaluation in evaluations}
    radius = radii.pop() if len(radii) == 1 else None
    # The random policy's success depends on the task and the pairs, so all must agree on it.
    chance = [evaluation.get("random_bins") for evaluation in evaluations]
    baseline = []
    if chance[0] and all(other == chance[0] for other in chance):
        baseline = [plots.chance_series(chance[0])]

    splits = dict.fromkeys(split for pool in alike for split in _splits(pool))
    panels, rows = [], []
    for split in splits:
        series = []
        for pool in alike:
            if split in _splits(pool):
                found = [
                    pool.mean("success", partial(_success_in, split, at)) for at in range(len(bins))
                ]
                series.append(plots.mean_series(_legend(pool, alike), look(pool.place), found))
                found.append(pool.mean("success", partial(overall_success, split)))
                rows.append([_name(pool, alike), split, *(mean.text() for mean in found)])
        series += baseline
        figure = plots.success(series, bins, unit, radius, plots.legend_columns(series))
        plots.named_distance(figure, evaluations[0].get("terms"), unit)
        where = f", {split} domains" if len(splits) > 1 else ""
        figure.axes[0].set_ylabel(f"Success rate{where}")
        panels.append(Panel(svg(figure), f"Success against true distance{where}"))
    header = ["Experiment", "Split", *(f"{span(bin)} {unit}" for bin in bins), "Overall"]
    return [
        Section(
            "Success by distance", INTERVALS, panels, "large" if len(panels) == 1 else "medium"
        ),
        Section("Success in numbers", f"{BRACKETS} {OVERALL}", table=_by_split(header, rows)),
    ]


def _mean_in(split: str, metric: str, evaluation: Record) -> float | None:
    return split_means(evaluation, metric).get(split)


def _errors(alike: Sequence[Pool]) -> list[Section]:
    evaluations = [pool.example for pool in alike]
    idle = {evaluation["idle_error"] for evaluation in evaluations if "idle_error" in evaluation}
    if not idle:
        return []
    baseline = ("doing nothing", idle.pop()) if len(idle) == 1 else None
    series: dict[str, list[Series]] = {}
    for pool in alike:
        for split in _splits(pool):
            error = pool.mean("error", partial(_mean_in, split, "error"))
            row = plots.mean_series(short(_name(pool, alike)), look(pool.place), [error])
            series.setdefault(split, []).append(row)
    panels = []
    for split, rows in series.items():
        title = f"Final error ({evaluations[0]['unit']})"
        title += f", {split} domains" if len(series) > 1 else ""
        panels.append(Panel(svg(plots.dots(rows, title, baseline)), title))
    return [Section("Error at an episode's end", INTERVALS, panels)]


def _measures(alike: Sequence[Pool]) -> list[Section]:
    """The figures beside success, each in a column if any experiment has it."""
    unit = alike[0].example["unit"]
    names, columns = [], dict[str, list[str]]()
    for pool in alike:
        for split in _splits(pool):
            names.append([_name(pool, alike), split])
            for title, metric, measure in (
                ("eta", "eta", _eta_in),
                ("Invariance", "invariance_ratio", _on_train),
                ("Bellman error", "bellman_error", _on_train),
                ("Triangle violations", "triangle_violations", _on_train),
                (f"Error ({unit})", "error", _mean_in),
                ("LER", "ler", _mean_in),
                (f"Probe ({unit})", "probe", _mean_in),
            ):
                mean = pool.mean(metric, partial(measure, split, metric))
                columns.setdefault(title, []).append(mean.text(digits=3))
            idle = number(pool.example.get("idle_error"), 3)
            columns.setdefault(f"Doing nothing ({unit})", []).append(idle)
    shown = {title: cells for title, cells in columns.items() if set(cells) != {UNDEFINED}}
    rows = [[*name, *cells] for name, *cells in zip(names, *shown.values(), strict=True)]
    table = _by_split(["Experiment", "Split", *shown], rows)
    return [Section("Other measures", BRACKETS, table=table)] if shown else []


def _on_train(split: str, metric: str, evaluation: Record) -> float | None:
    found = {key.metric: value for key, value in numbers.measures(evaluation).items()}
    return found.get(metric) if split == "train" else None


def _eta_in(split: str, metric: str, evaluation: Record) -> float | None:
    if evaluation["train_radius"] is None and "idle_error" in evaluation:
        return None  # its bins are uneven, and training met them all
    steps = generalisation(evaluation)["doublings"]
    return mean_eta([step for step in steps if step["split"] == split])


def _runs(alike: Sequence[Pool]) -> Section:
    rows = [
        [
            _name(pool, alike),
            ", ".join(map(str, pool.seeds)),
            ", ".join(map(str, pool.left_out)) or "none",
            ", ".join(result.name for result in pool.results),
        ]
        for pool in alike
    ]
    return Section(
        "What was pooled",
        "Runs are pooled only if their configs, input files and code differ in nothing but the "
        "seed, the name and how they were deployed.",
        table=Table(["Experiment", "Seeds", "Left out", "Runs"], rows, names=4),
    )


def _differences(alike: Sequence[Pool]) -> list[Section]:
    keys = sorted({key for pool in alike for key in pool.differences})
    rows = [[key, *(pool.settings.get(key, ABSENT) for pool in alike)] for key in keys]
    table = Table(["Key", *(_name(pool, alike) for pool in alike)], rows, names=len(alike) + 1)
    caption = "Keys that belong to one method alone are left out, unless its runs differ in them."
    return [Section("What sets the experiments apart", caption, table=table)] if rows else []
