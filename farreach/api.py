"""The commands as Python functions."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from farreach.actors.soundness import require_sound
from farreach.config.experiment import Experiment
from farreach.config.keys import flatten
from farreach.config.load import load_experiment
from farreach.config.stored import Stored, as_trained
from farreach.core.errors import InputError
from farreach.core.threads import torch_threads
from farreach.deploy.training.driver import drive
from farreach.deploy.training.durable_log import log_reader
from farreach.rundir import checkpoints, evaluations, finished, mirror
from farreach.rundir.output import write_file
from farreach.rundir.run import FORMAT, Run
from farreach.trained.dataset_files import write_dataset
from farreach.trained.episodes import logged, played, require_writable, rows_of
from farreach.trained.evaluator import Evaluator
from farreach.trained.facts import training_facts

PathName = str | PathLike[str]
Overrides = Mapping[str, Any] | None


def train(
    source: PathName,
    overrides: Overrides = None,
    *,
    out: PathName | None = None,
    resume: bool = False,
    init_from: PathName | None = None,
) -> Run:
    """Train a preset or a YAML file, evaluate the final weights and write the report.

    `overrides` takes dotted keys or nested mappings. With `resume`, a run that `out` already holds
    is continued, and `out` may be `s3://BUCKET/PREFIX`. `init_from` is a run to take the first
    weights from. Progress goes to the logger `farreach`.
    """
    if init_from is not None:
        overrides = flatten(overrides or {}) | {"init_from": fspath(init_from)}
    return drive(load_experiment(source, overrides), out, resume)


def resume(
    run: PathName, overrides: Overrides = None, *, salvage: bool = False, trust_code: bool = False
) -> Run:
    """Continue a run from its newest checkpoint and its durable log.

    With `salvage`, what is lost of either is made again. Here and in every function that opens a
    run, the Python that it holds is run only if this user trained it, or with `trust_code`.
    """
    stored = Stored(Run(Path(run))).verified(with_result=False)
    return drive(stored.experiment(overrides, trust_code), run, True, salvage=salvage)


def evaluate(
    run: PathName,
    overrides: Overrides = None,
    *,
    video: PathName | None = None,
    save: str | None = None,
    trust_code: bool = False,
) -> dict[str, Any]:
    """Evaluate a run's final weights, or until then its newest, in the form of `evaluation.json`.

    `overrides` may change `evaluation.*` keys, and `task.*` keys that keep the task's shapes.
    `video` is an .mp4 or a .gif for some of the episodes. With `save`, the run keeps the evaluation
    under that name, with a row for each episode. Nothing else is written.
    """
    stored = Stored(Run(Path(run))).verified()
    for key in flatten(overrides or {}):
        if not key.startswith(("evaluation.", "task.")):
            raise InputError(f"An evaluation takes evaluation.* and task.* keys, and not {key}.")
    if save is not None:
        evaluations.require_room(stored.run, save)
    experiment = stored.experiment(overrides, trust_code)
    checkpoint = finished.weights(stored.run)
    # Weights alone cannot tell these, and another task must not.
    facts = {"training_pairs": (stored.run.evaluation or {}).get("training_pairs")}
    facts |= {key: at for key, at in (stored.run.evaluation or {}).items() if key == "stopped"}
    if any(key.startswith(("task.", "evaluation.held_out")) for key in flatten(overrides or {})):
        task = experiment.checked_task()
        facts |= training_facts(stored, experiment, trust_code)
        require_sound(task, experiment.config.evaluation.held_out, aligned=False)
    path = None if video is None else Path(video).expanduser()
    measures, evaluator = _evaluate(experiment, checkpoint, path)
    if save is not None:
        from farreach.analysis.figures.files import csv_text

        episodes = csv_text(evaluator.episode_rows())
        evaluations.save(stored.run, save, measures | facts, episodes, experiment.files())
    return measures | facts


def collect(
    run: PathName,
    out: PathName,
    overrides: Overrides = None,
    *,
    episodes: int | None = None,
    explore: bool = False,
    seed: int | None = None,
    replay: bool = False,
    trust_code: bool = False,
) -> Path:
    """Write episodes of a run's policy, by default 100, or with `replay` those that it holds.

    `out` is `FILE.npz`, or the folder `NAME-v0` of a Minari data set. `overrides` may change
    `task.*` keys that keep the task's shapes. With `explore`, the policy acts as in training.
    """
    stored, given = Stored(Run(Path(run))).verified(), flatten(overrides or {})
    if replay and (explore or (episodes, seed) != (None, None)):
        raise InputError("--replay plays no episodes. Leave out --episodes, --explore and --seed.")
    taken = "replay.redis_url" if replay else "task.*"
    if key := next((key for key in given if not key.startswith(taken.rstrip("*"))), None):
        raise InputError(f"Collecting{' replay' * replay} takes {taken}, and not {key}.")
    count, seed = 100 if episodes is None else episodes, seed or 0
    if count < 1 or seed < 0:
        raise InputError("--episodes must be at least 1, and --seed at least 0.")
    experiment, checkpoint = stored.experiment(given, trust_code), finished.weights(stored.run)
    spec, path = checkpoint.spec, Path(out).expanduser()
    require_writable(spec)
    if replay:
        rollouts = logged(log_reader(experiment.config, stored.run.path))
    else:
        _require_fit(experiment, checkpoint)
        rollouts = played(experiment, checkpoint.learner, count, explore, seed)
    pieces = (rows for rollout in rollouts for rows in rows_of(rollout, spec))
    with torch_threads(1):
        write_dataset(path, pieces, spec, experiment.choice.short_name)
    return path


def _require_fit(experiment: Experiment, checkpoint: checkpoints.Checkpoint) -> None:
    spec = experiment.build_task().spec
    actions = ("action_size", "discrete", "action_low", "action_high")
    for shape in ("observation_shape", "goal_shape", *actions, "domains", "lattice"):
        trained, given = getattr(checkpoint.spec, shape), getattr(spec, shape)
        if trained != given:
            raise InputError(f"The policy has {shape} {trained}, and this task has {given}.")


def _evaluate(
    experiment: Experiment, checkpoint: checkpoints.Checkpoint, video: Path | None = None
) -> tuple[dict[str, Any], Evaluator]:
    _require_fit(experiment, checkpoint)
    with torch_threads(1):
        evaluator = Evaluator(experiment)
        if video:  # first, since a task may turn out not to be drawable
            from farreach.reporting.video import film

            evaluator.policy.load(checkpoint.learner.policy_weights)
            write_file(video, film(experiment, evaluator, video))
        measures = evaluator.evaluate(checkpoint.learner.policy_weights, final=True)
    at = {"env_steps": checkpoint.tally["env_steps"], "updates": checkpoint.learner.updates}
    measures["dropped"] = checkpoint.tally["unstable_episodes"]
    return {"format": FORMAT} | experiment.heading | at | measures, evaluator


def report(
    *runs: PathName,
    out: PathName | None = None,
    figures: PathName | None = None,
    evaluation: str | None = None,
    labels: Mapping[str, str] | None = None,
    trust_code: bool = False,
) -> Path:
    """Write one run's report, or a comparison of several runs or of a sweep's folder.

    `figures` is a folder for each plot as PDF and SVG, tables as LaTeX and the numbers as CSV.
    `evaluation` names a saved one to show. `labels` name the experiments of a comparison, each by
    its method, a folder of its runs or `KEY=VALUE` words.
    """
    from farreach.analysis.figures.canvas import styled
    from farreach.analysis.figures.files import plot_files, table_files
    from farreach.analysis.results.pooling import pools
    from farreach.reporting import comparing  # matplotlib takes a second to import
    from farreach.reporting.run_page import report_page

    given = [mirror.fetch(run, runs_inside=True) for run in runs]
    found = [member for path in given for member in comparing.members(path)]
    if not given:
        raise InputError("A report needs at least one run directory.")
    alone = len(given) == 1 and found == given
    folder = given[0] if len(given) == 1 else Path()
    kind = "report" if alone else "comparison"
    default = folder / (f"{kind}.html" if evaluation is None else f"{kind}-{evaluation}.html")
    if alone and labels:
        raise InputError("Labels name the experiments of a comparison, and this is one run.")
    path = default if out is None else Path(out).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so --out must end in .html, unlike {path}.")
    if alone:
        run = Run(folder)
        experiment = Stored(run).verified().experiment(trust_code=trust_code)
        result, checkpoint = run.evaluation, finished.weights(run)
        shown = run if evaluation is None else evaluations.opened(run, evaluation)
        if shown is not run:
            experiment = Stored(shown).experiment(trust_code=trust_code)
            experiment = as_trained(experiment, run.path)
        scores = shown.evaluation or _evaluate(experiment, checkpoint)[0]
        weights = checkpoint.learner.policy_weights
        page = report_page(run, experiment, weights, scores, result is not None, evaluation)
        if run.evaluation != result:  # its driver has finished meanwhile, and writes this page too
            return report(
                *runs, out=out, figures=figures, evaluation=evaluation, trust_code=trust_code
            )
        pooled = pools([comparing.result_of(run, scores, evaluation)])
    else:
        page, pooled = comparing.compare(found, evaluation, labels)
    files = {path: page.html().encode()}
    if figures is not None:
        with styled():
            named = plot_files(page) | table_files(page) | comparing.csv_files(pooled)
        files |= {Path(figures).expanduser() / name: content for name, content in named.items()}
    for file, content in files.items():
        write_file(file, content)
    return path
