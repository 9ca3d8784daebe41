"""PA-SF against its baselines and the oracle, on the four arm tasks."""

from typing import Any

from farreach.analysis.pages.comparison import BRACKETS, INTERVALS
from farreach.analysis.pages.page import Section
from farreach.analysis.results.findings import NOT_RUN, Findings, Measures
from farreach.analysis.results.tables import Table, number
from farreach.config.load import load_experiment
from farreach.studies import domain_errors
from farreach.studies.domain_errors import method_of, of_task, order
from farreach.studies.study import Study, Variant

PAPER = "“Learning Domain Invariant Representations in Goal-conditioned Block MDPs”"
TASKS = ("reach", "door", "push", "pickup")
ORACLE = "oracle"
# Each method's seeds on Reach; the other tasks have one.
METHODS = {
    "pa-cqm": 3,
    "pa-sf": 3,
    "skew-fit": 3,
    "skew-fit-rad": 1,
    "misa": 1,
    "dbc": 1,
    ORACLE: 1,
}
PUBLISHED = {  # the error on each of the tasks, by method and split
    "pa-sf": {"unseen": (0.076, 0.106, 0.069, 0.028), "train": (0.067, 0.058, 0.060, 0.020)},
    "skew-fit": {"unseen": (0.111, 0.194, 0.086, 0.037)},
    "skew-fit-rad": {"unseen": (0.105, 0.162, 0.082, 0.040)},
    "misa": {"unseen": (0.239, 0.255, 0.099, 0.043)},
    "dbc": {"unseen": (0.185, 0.320, 0.095, 0.045)},
    ORACLE: {"train": (0.055, 0.057, 0.054, 0.020)},
}
QUICK = {
    "budget.updates": 200,
    "budget.warmup_steps": 1800,
    "evaluation.episodes": 2,
    "evaluation.interim": 0,
}
SHARED_DIFFERENCES = [
    (
        "Scenes",
        "A Sawyer arm in multiworld, with video backgrounds among the test domains.",
        "Our own arm and generated textures, some moving. Compare orders and ratios, not errors.",
    ),
    (
        "Size",
        "35K to 400K steps, with networks and batches for a GPU.",
        "The laptop presets: fewer updates, smaller batches, actor and critics, and fewer steps "
        "on all tasks but Reach. Reach was tuned for PA-SF, and all baselines take its values.",
    ),
    ("Seeds", "Seven.", "Three or one; see what was run."),
    (
        "Decoder and MMD",
        "A plain decoder, and a constant weight.",
        "Every decoder adds a learned backdrop, and MMD's weight rises from zero.",
    ),
    (
        "MMD and DIFF",
        "Squared, with DIFF drawn from replay.",
        "As in the authors' code: not squared, and both on the aligned batch.",
    ),
]


def variant(task: str, method: str, seeds: int = 1) -> Variant:
    keys: dict[str, Any] = {"method": method}
    if method == ORACLE:
        # As many pictures an update as three domains give.
        pictures = 3 * load_experiment(task).config.agent.vae_batch_size
        keys = {"method": "skew-fit", "task.train_domains": ["kitchen"]}
        keys["agent.vae_batch_size"] = pictures
    if task == "door" and method in ("misa", "dbc"):
        keys["agent.reward_scale"] = 3.3  # in radians, its distances are three times Reach's
    paper: Measures = {
        (f"{split}_error", None): errors[TASKS.index(task)]
        for split, errors in PUBLISHED.get(method, {}).items()
    }
    if task == "reach":
        quick = {"agent.early_epochs": 1, "agent.early_vae_updates": 100}
        if method == "pa-cqm":
            quick = {"agent.encoder_updates": 100}
        return Variant(f"{task}/{method}", task, keys, seeds, quick, paper)
    return Variant(f"{task}/{method}", task, keys, quick=None, paper=paper)


def _tested(name: str) -> str:
    return "train_error" if method_of(name) == ORACLE else "unseen_error"


def _table(findings: Findings, tasks: list[str]) -> Table:
    rows = []
    for method in dict.fromkeys(map(method_of, findings.measures)):
        row = [method]
        for name in (f"{task}/{method}" for task in tasks):
            found = findings.get(name, _tested(name))
            row.append(found.text(3) if found.by_seed else NOT_RUN)
            row.append("" if found.reference is None else number(found.reference, 3))
        rows.append(row)
    idle = ["doing nothing"]
    for names in (of_task(findings, task) for task in tasks):
        idle += [number(findings.get(names[0], "idle_error").value, 3) if names else NOT_RUN, ""]
    header = [title for task in tasks for title in (task.title(), "Paper")]
    return Table(["Method", *header], [*rows, idle])


def _orders(findings: Findings, tasks: list[str]) -> Table:
    rows = []
    for task in tasks:
        if names := of_task(findings, task):
            found = {method_of(name): findings.get(name, _tested(name)) for name in names}
            ours = {method: one.value for method, one in found.items()}
            ours["doing nothing"] = findings.get(names[0], "idle_error").value
            paper = {method: one.reference for method, one in found.items() if one.reference}
            rows.append([task.title(), order(ours), order(paper)])
    return Table(["Task", "Ours", "The paper's"], rows, names=3)


def _sections(findings: Findings) -> list[Section]:
    tasks = [task for task in TASKS if f"{task}/pa-sf" in findings.measures]
    done = {task.title(): names for task in tasks if (names := of_task(findings, task))}
    panels = [
        domain_errors.error_panel(findings, {at: _tested(at) for at in names}, f"Error on {task}")
        for task, names in done.items()
    ]
    caption = (
        f"{BRACKETS} Door is in radians, the others in metres. The oracle is Skew-Fit in the one "
        "domain that it trained in. misa and dbc are given the true distance as their reward."
    )
    ranking = "From the least error, over the methods that were run."
    return [
        Section("Error in unseen domains", caption, table=_table(findings, tasks)),
        Section("The order of the methods", ranking, table=_orders(findings, tasks)),
        Section("Our errors in unseen domains, and the oracle's", INTERVALS, panels),
        *(domain_errors.detail(findings, names, f"{at} in full") for at, names in done.items()),
    ]


STUDY = Study(
    title="Goal reaching in unseen domains",
    source=f"Table 1 of {PAPER}",
    variants=[variant(task, method, seeds) for task in TASKS for method, seeds in METHODS.items()],
    quick=QUICK,
    measure=domain_errors.measures,
    sections=_sections,
    differences=[
        *SHARED_DIFFERENCES,
        (
            "RAD",
            "Its code was not released.",
            "The encoder sees shifted, recoloured and partly covered pictures, and the decoder "
            "must give back the originals.",
        ),
        (
            "MISA and DBC",
            "Their goal-conditioned code was not released.",
            "They have PA-SF's encoder, schedule and SAC, so the critic does not train the "
            "encoder. Their goals are drawn evenly from replay, and their rewards scaled.",
        ),
        (
            "pa-cqm",
            "Not in the paper.",
            "Our own method, with the same domains and environment steps. Its training episodes "
            "aim at the task's goal pictures, where the others draw theirs from replay.",
        ),
        (
            "Oracle",
            "Skew-Fit in a single domain.",
            "The same, in kitchen, the first of the other methods' unseen domains.",
        ),
    ],
)
