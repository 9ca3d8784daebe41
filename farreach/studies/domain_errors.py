"""Error, LER and the probe in training and unseen domains, for variants named TASK/METHOD."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from farreach.analysis.figures import plots
from farreach.analysis.figures.canvas import look, svg
from farreach.analysis.figures.plots import Series
from farreach.analysis.pages.page import Panel, Section
from farreach.analysis.results.findings import Findings, Measures
from farreach.analysis.results.tables import Record, Table, number, split_means
from farreach.rundir.run import Run


def measures(run: Run) -> Measures:
    evaluation: Record = run.evaluation or {}
    # LER is measured against the first domain, whose own is zero by definition.
    others = {"domains": evaluation["domains"][1:]}
    found: dict[tuple[str, float | None], float | None] = {
        (f"{split}_{measure}", None): mean
        for measure, record in (("error", evaluation), ("ler", others), ("probe", evaluation))
        for split, mean in split_means(record, measure).items()
    }
    return found | {(key, None): evaluation[key] for key in ("idle_error", "chance_probe")}


def method_of(name: str) -> str:
    return name.partition("/")[2]


def of_task(findings: Findings, task: str) -> list[str]:
    """The variants with a result."""
    return [name for name in findings.names if name.startswith(f"{task}/")]


def unit_of(findings: Findings, name: str) -> str:
    return str(next(iter(findings.evaluations[name].values()))["unit"])


def rows(findings: Findings, metrics: dict[str, str]) -> list[Series]:
    """One metric of each variant. A method looks the same on every task."""
    methods = list(dict.fromkeys(map(method_of, findings.measures)))
    return [
        replace(
            findings.series(name, metric),
            label=method_of(name),
            look=look(methods.index(method_of(name))),
        )
        for name, metric in metrics.items()
    ]


def error_panel(findings: Findings, metrics: dict[str, str], title: str) -> Panel:
    first = next(iter(metrics))
    idle = findings.get(first, "idle_error").value or 0
    label = f"{title} ({unit_of(findings, first)})"
    return Panel(svg(plots.dots(rows(findings, metrics), label, ("doing nothing", idle))), title)


def order(values: Mapping[str, float | None]) -> str:
    """From the least. Values that the tables show as equal are joined by an equals sign."""
    ranks: dict[float, list[str]] = {}
    for name, value in values.items():
        if value is not None:
            ranks.setdefault(round(value, 3), []).append(name)
    ranked = " < ".join(" = ".join(ranks[value]) for value in sorted(ranks))
    undefined = ", ".join(name for name, value in values.items() if value is None)
    return f"{ranked} (undefined for {undefined})".lstrip() if undefined else ranked


def detail(findings: Findings, names: Sequence[str], title: str) -> Section:
    unit = unit_of(findings, names[0])
    columns = {
        f"{heading}, {split}": f"{split}_{measure}"
        for heading, measure in (("Error", "error"), ("LER", "ler"), ("Probe", "probe"))
        for split in ("train", "unseen")
    }
    idle, chance = (findings.get(names[0], key).value for key in ("idle_error", "chance_probe"))
    caption = (
        f"Means over seeds. Errors and probes are in {unit}. Doing nothing has an error of "
        f"{idle:.3f}, and a latent that holds nothing has a probe of {chance:.3f}. LER is taken "
        "against the first training domain, and means little unless the probe is good."
    )
    cells = [
        [method_of(name), *(number(findings.get(name, key).value, 3) for key in columns.values())]
        for name in names
    ]
    return Section(title, caption, table=Table(["Method", *columns], cells))
