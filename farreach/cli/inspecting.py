"""`farreach list`, `eval`, `report` and `export`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import farreach
from farreach.cli.arguments import Overrides, RunDirectory, TrustCode
from farreach.registry import METHODS, PRESETS, STUDIES, TASKS
from farreach.rundir import mirror


def list_everything() -> None:
    """Show the presets, tasks, methods and studies."""
    first_lines = {name: path.read_text("utf-8").splitlines()[0] for name, path in PRESETS.items()}
    sections = {
        "Presets": {name: line.removeprefix("# ") for name, line in first_lines.items()},
        "Tasks (task.name=)": {name: entry.summary for name, entry in TASKS.items()},
        "Methods (method=)": {name: entry.summary for name, entry in METHODS.items()},
        "Studies (reproduce)": {name: entry.summary for name, entry in STUDIES.items()},
    }
    width = max(len(name) for section in sections.values() for name in section)
    for title, section in sections.items():
        print(title)
        for name, summary in section.items():
            print(f"  {name:{width}}  {summary}")


def evaluate(
    directory: RunDirectory,
    overrides: Overrides = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, in the form of evaluation.json.")
    ] = False,
    video: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also film some episodes, as an .mp4 or a .gif."),
    ] = None,
    save: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Keep it in the run, with a row for each episode."),
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Evaluate a run's weights again. The run's own result is left as it is."""
    import rich

    from farreach.analysis.results.summary import summary
    from farreach.config.load import parse_overrides

    evaluation = farreach.evaluate(
        directory, parse_overrides(overrides or []), video=video, save=save, trust_code=trust_code
    )
    if as_json:
        print(json.dumps(evaluation, indent=2, allow_nan=False))
    else:
        rich.print(summary(evaluation))


def report(
    directories: Annotated[
        list[Path], typer.Argument(metavar="DIR", help="Run directories, or folders of them.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default DIR/report.html, or comparison.html."),
    ] = None,
    figures: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write PDF and SVG plots, LaTeX tables and CSV."),
    ] = None,
    evaluation: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show what `eval --save NAME` kept.")
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHICH:TEXT",
            help="Name an experiment, chosen by its method, a folder or KEY=VALUE words.",
        ),
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Write a run's report, or compare several runs across methods and seeds."""
    from farreach.reporting.labels import parse_labels

    path = farreach.report(
        *directories,
        out=out,
        figures=figures,
        evaluation=evaluation,
        labels=parse_labels(label or []),
        trust_code=trust_code,
    )
    print(mirror.shown(path))


def export(
    directory: RunDirectory,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    observation: Annotated[
        bool,
        typer.Option(
            "--observation",
            help="For a scene: take the observation and give the action, in place of MuJoCo's "
            "state and controls.",
        ),
    ] = False,
    trust_code: TrustCode = False,
) -> None:
    """Write a run's policy and its distance as ONNX."""
    written = farreach.export(directory, out, trust_code=trust_code, observation=observation)
    print(mirror.shown(written))
