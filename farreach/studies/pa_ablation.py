"""What each part of PA-SF adds, on Reach."""

from dataclasses import replace

from farreach.analysis.figures import plots
from farreach.analysis.figures.canvas import svg
from farreach.analysis.pages.comparison import INTERVALS
from farreach.analysis.pages.page import Panel, Section
from farreach.analysis.results.findings import Findings
from farreach.analysis.results.tables import Table
from farreach.studies import domain_errors, pa_sf
from farreach.studies.domain_errors import method_of, order
from farreach.studies.study import Study

METHODS = ("pa-sf", "pa-sf-no-diff", "pa-sf-no-alignment-loss", "pa-sf-unaligned", "skew-fit")
UNSEEN_ORDER = "pa-sf < pa-sf-no-diff < pa-sf-no-alignment-loss < pa-sf-unaligned, skew-fit"
PUBLISHED = {  # what its text says of its curves
    "unseen_error": ("Error, unseen", UNSEEN_ORDER),
    "unseen_ler": ("LER, unseen", UNSEEN_ORDER),
    "train_error": ("Error, train", "All alike, but for pa-sf-unaligned, which is worse"),
    "train_ler": ("LER, train", "Near 0 for pa-sf and pa-sf-no-diff, and large without MMD"),
}


def _sections(findings: Findings) -> list[Section]:
    names, panels, orders = findings.names, [], []
    for split, words in (("train", "training"), ("unseen", "unseen")):
        errors, rates = (dict.fromkeys(names, f"{split}_{each}") for each in ("error", "ler"))
        panels.append(domain_errors.error_panel(findings, errors, f"Error in {words} domains"))
        title = f"LER in {words} domains"
        panels.append(Panel(svg(plots.dots(domain_errors.rows(findings, rates), title)), title))
    for metric, (title, published) in PUBLISHED.items():
        ours = {method_of(name): findings.get(name, metric).value for name in names}
        orders.append([title, order(ours), published])
    table = Table(["Measure", "Ours, on Reach", "The paper's, on Door"], orders, names=3)
    return [
        Section("Error and LER without each part", INTERVALS, panels),
        Section("The order of the ablations", "From the least.", table=table),
        domain_errors.detail(findings, names, "The ablations in numbers"),
    ]


STUDY = Study(
    title="The parts of PA-SF",
    source=f"Figure 4 of {pa_sf.PAPER}",
    variants=[replace(pa_sf.variant("reach", method), paper={}) for method in METHODS],
    quick=pa_sf.QUICK,
    measure=domain_errors.measures,
    sections=_sections,
    differences=[
        ("Task", "Door, as curves; it reports the like on the other tasks.", "Reach, at the end."),
        *pa_sf.SHARED_DIFFERENCES,
    ],
)
