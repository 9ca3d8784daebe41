"""One run from end to end: checks, ownership, recovery, training, the report."""

import logging
import shlex
from collections.abc import Callable
from contextlib import closing
from os import PathLike

from farreach.config.code_digest import require_current
from farreach.config.experiment import Experiment
from farreach.config.stored import Stored
from farreach.core import machine
from farreach.core.errors import InputError, Interrupted
from farreach.core.threads import torch_threads
from farreach.deploy.monitoring.exporter import Exporter
from farreach.deploy.monitoring.status import Status
from farreach.deploy.runtimes.launch import check_placement, open_runtime
from farreach.deploy.training import durable_log, offline, recovery, stopping
from farreach.deploy.training.coordinator import Coordinator
from farreach.deploy.training.identity import ended_by, require_same_result
from farreach.deploy.training.plan import Plan, make_plan
from farreach.deploy.training.run_writer import RunWriter
from farreach.deploy.training.signals import stop_request
from farreach.rundir import checkpoints, finished, manifest, mirror
from farreach.rundir.destination import destination, run_path
from farreach.rundir.run import Run

logger = logging.getLogger(__name__)

Watcher = Callable[[Status], None]
"""Is handed the run's status once, and may read it from another thread from then on."""


def drive(
    experiment: Experiment,
    out: str | PathLike[str] | None,
    resume: bool,
    watcher: Watcher | None = None,
    report: bool = True,
    salvage: bool = False,
) -> Run:
    if resume and out is None:
        raise InputError("--resume needs to know the run: give its directory as --out.")
    out = None if out is None else run_path(out)
    continued = out if resume else None
    plan = make_plan(experiment, continued)
    experiment, config = plan.experiment, plan.experiment.config
    check_placement(plan, bool(out and mirror.bucket_of(out)))
    require_current(experiment)
    durable_log.check_server(plan, bool(continued and (continued / manifest.NAME).exists()))
    with closing(Exporter(config.metrics)) as exporter:

        def watch(status: Status) -> None:
            exporter.status = status
            logger.info("Metrics: %s", exporter.url)
            if watcher:
                watcher(status)

        stem = f"{experiment.task_choice.short_name}-{experiment.choice.short_name}"
        path = destination(out, stem)
        with closing(RunWriter(path, experiment, resume)) as writer:
            recovery.require_whole_metrics(path, salvage)
            checkpoint, result = recovery.standing(path, salvage)
            if result and (
                result["updates"] >= config.budget.updates
                or stopping.stands(result.get("stopped"), config.budget)
            ):
                require_same_result(Stored(Run(path)), experiment)
                logger.info("%s is finished. Raise %s to train it further.", path, ended_by(result))
                if salvage:
                    writer.rewrite_metrics()
                writer.open_loggers()
            else:
                _train(plan, writer, checkpoint, watch, salvage)
                durable_log.say_how_to_free(config, path)
            if report and not Run(path).has_final_report:
                _report(experiment, writer)
        exporter.linger()
    return Run(path)


def _train(
    plan: Plan,
    writer: RunWriter,
    checkpoint: checkpoints.Checkpoint | None,
    watch: Watcher,
    salvage: bool,
) -> None:
    config = plan.experiment.config
    saved = checkpoint.learner if checkpoint else None
    updates = saved.updates if saved else 0
    if updates > config.budget.updates:
        raise InputError(f"budget.updates is below the {updates} that the run has done. Raise it.")
    log, loss = durable_log.open_log(plan, writer, checkpoint, salvage)
    if plan.survey and plan.experiment.offline:
        tally, limiter = recovery.recover_offline(config, checkpoint, plan.survey)
    else:
        tally, limiter = recovery.recover(
            config, checkpoint, log.contents(), loss, plan.survey, plan.recipe.trained
        )
    if plan.transfer and not writer.resumed:
        writer.amend(init_from=plan.transfer.record)
    writer.begin(updates)
    logger.info("Run directory: %s", mirror.shown(writer.path))
    if controller := plan.experiment.controller:
        logger.info("Controller: %s", controller)
    if plan.transfer and not saved:
        logger.log(logging.WARNING if plan.transfer.unfit else logging.INFO, "%s", plan.transfer)
    for name, drift in list(plan.drift.items())[1:]:
        words = "Under the same actions, %s drifts from %s by %.3g on average and %.3g at most."
        logger.info(words, name, next(iter(plan.drift)), drift["mean"], drift["largest"])
    if plan.survey and plan.experiment.dataset:
        offline.fill_log(log, plan.experiment.dataset, plan.survey, plan.spec, bool(saved))
    if writer.resumed:
        logger.info("Resuming at update %d, with %d steps collected.", updates, tally.env_steps)
        at = {"seconds": round(tally.seconds, 3), "updates": updates, "env_steps": tally.env_steps}
        writer.note("resume", at | {"versions": machine.versions()})
        if loss:
            again = "collected" if loss.beyond(plan.data_tickets) else "read from task.dataset"
            logger.warning("The durable log had lost %s. That much is %s again.", loss, again)
            writer.note("salvage", at | loss.record)
    status = Status(writer.name, writer.id, config.budget.updates, tally, updates)
    watch(status)
    with stop_request() as stop, open_runtime(plan) as runtime:
        stop.listen()
        Coordinator(plan, runtime, writer, log, limiter, status, saved).run(
            lambda: stop.made or status.stop
        )
    if stop.made or status.stop:
        kept = checkpoints.newest(writer.path)
        raise Interrupted(
            f"Stopped by a signal, with {kept.learner.updates if kept else 0} updates saved. "
            f"Continue with: farreach resume {shlex.quote(mirror.shown(writer.path))}"
        )


def _report(experiment: Experiment, writer: RunWriter) -> None:
    from farreach.reporting.run_page import render_report  # matplotlib takes a second to import

    run, weights = Run(writer.path), finished.weights(Run(writer.path)).learner.policy_weights
    with torch_threads(1):
        page = render_report(run, experiment, weights, run.evaluation or {})
    writer.write(run.report_path.name, page.encode())
