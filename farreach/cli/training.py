"""`farreach train` and `farreach resume`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farreach.cli.arguments import Overrides, RunDirectory, Salvage, Source, TrustCode, Verbose
from farreach.core.errors import InputError
from farreach.core.storage.bucket import is_url
from farreach.rundir import mirror
from farreach.rundir.run import Run

if TYPE_CHECKING:
    from farreach.config.experiment import Experiment


def train(
    source: Source,
    overrides: Overrides = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="The run directory, or s3://BUCKET/PREFIX. By default a new one under runs/.",
        ),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="If --out already holds this run, continue it.")
    ] = False,
    salvage: Salvage = False,
    init_from: Annotated[
        str | None, typer.Option(metavar="RUN", help="Start from this run's weights.")
    ] = None,
    check: Annotated[
        bool,
        typer.Option(
            "--check",
            help="Only try a few updates in this process, and write each domain's view to --out.",
        ),
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Train an agent, evaluate it by distance and write its report."""
    from farreach.config.load import load_experiment, parse_overrides

    if salvage and not resume:
        raise InputError("--salvage mends a run that is continued. Add --resume, or leave it out.")
    if init_from is not None:
        origin = init_from if is_url(init_from) else Path(init_from).expanduser().absolute()
        overrides = [*(overrides or []), f"init_from={origin}"]
    if check:
        _check(source, overrides, out, resume)
    else:
        experiment = load_experiment(source, parse_overrides(overrides or []))
        _train(experiment, out, resume, verbose, salvage)


def resume(
    directory: RunDirectory,
    overrides: Overrides = None,
    salvage: Salvage = False,
    trust_code: TrustCode = False,
    verbose: Verbose = False,
) -> None:
    """Continue a run from its checkpoint and its replay."""
    from farreach.config.load import parse_overrides
    from farreach.config.stored import Stored

    stored = Stored(Run(directory)).verified(with_result=False)
    experiment = stored.experiment(parse_overrides(overrides or []), trust_code)
    _train(experiment, directory, True, verbose, salvage)


def _train(
    experiment: "Experiment",
    out: str | Path | None,
    resume: bool,
    verbose: bool,
    salvage: bool = False,
) -> None:
    import rich

    from farreach.analysis.results.summary import summary
    from farreach.deploy.monitoring.progress import live_view
    from farreach.deploy.training.driver import drive

    with live_view(verbose) as watcher:
        run = drive(experiment, out, resume, watcher, salvage=salvage)
    rich.print(summary(run.evaluation or {}))
    print(f"Report: {mirror.shown(run.report_path)}")


def _check(source: str, words: list[str] | None, out: str | None, resume: bool) -> None:
    from farreach.config.load import load_experiment, parse_overrides
    from farreach.deploy.training.check import check

    if resume:
        raise InputError("--check keeps no run, so there is none to resume. Leave one flag out.")
    for finding in check(load_experiment(source, parse_overrides(words or [])), out):
        print(finding, flush=True)
