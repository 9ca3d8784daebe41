"""What alignment and the quasimetric each add in the visual maze."""

from farreach.analysis.pages.page import Section
from farreach.analysis.results.findings import Findings
from farreach.analysis.results.tables import span
from farreach.studies.study import Study, Variant
from farreach.studies.success import metric_of, success, success_sections

RECOLOURED = "recoloured"
BRIEF = {"evaluation.interim": 0, "evaluation.episodes": 20}  # a failing policy is slow to evaluate


def _without(name: str, *halves: str) -> Variant:
    keys = {f"agent.{half}": False for half in halves}
    return Variant(name, "visual-maze", BRIEF | keys)


def _sections(findings: Findings) -> list[Section]:
    splits = dict.fromkeys(bin["split"] for bin in findings.example["bins"])
    halves = [name for name in findings.measures if name != RECOLOURED]
    sections = [each for split in splits for each in success_sections(findings, split, halves)]
    columns = {
        f"{span(bin)} m, {bin['split']}": (metric_of(bin["split"]), bin["high"])
        for bin in findings.example["bins"]
    }
    caption = "Success of pa-cqm when the ball has another colour in every domain."
    if RECOLOURED in findings.measures:
        sections.append(
            Section("The harder case", caption, table=findings.table(columns, [RECOLOURED]))
        )
    return sections


STUDY = Study(
    title="Far goals in unseen scenery",
    source="Both papers in one agent, which neither of them tries",
    variants=[
        Variant("pa-cqm", "visual-maze", seeds=2),
        _without("no-alignment", "alignment"),
        _without("no-quasimetric", "quasimetric"),
        _without("neither", "alignment", "quasimetric"),
        Variant(RECOLOURED, "visual-maze", BRIEF | {"task.recolour": True}, quick=None),
    ],
    quick={
        "budget.updates": 1200,
        "budget.warmup_steps": 7680,
        "agent.encoder_updates": 600,
        "agent.control_updates": 600,
        "evaluation.episodes": 4,
        "evaluation.interim": 0,
    },
    measure=success,
    sections=_sections,
    differences=[
        (
            "Encoder",
            "PA-SF aligns a VAE's latents by MMD.",
            "Keypoints with no decoder. Without alignment it keeps its other losses.",
        ),
        (
            "Without the quasimetric",
            "PA-SF's policy is SAC on latents.",
            "SAC on the same latents, with the same Fourier features and hindsight goals.",
        ),
        ("Training domains", "PA-SF has three.", "1,500, drawn by a generator."),
    ],
)
