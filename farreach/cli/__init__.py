"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import sys
import traceback
from contextlib import redirect_stderr
from typing import Annotated, Any, TextIO, cast

import typer

import farreach
from farreach.cli import (
    bench,
    collecting,
    doctor,
    grafana,
    inspecting,
    jobs,
    runs,
    submit,
    sweeping,
    training,
)
from farreach.core.errors import InputError, RunError, redacted

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"farreach {farreach.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train goal-reaching agents on near goals, and measure how far they reach."""


app.command("list")(inspecting.list_everything)
app.command()(training.train)
app.command()(training.resume)
app.command("eval")(inspecting.evaluate)
app.command()(inspecting.report)
app.command()(inspecting.export)
app.command()(collecting.collect)
app.add_typer(runs.app, name="runs")
app.command()(sweeping.sweep)
app.command()(sweeping.reproduce)
app.command()(doctor.doctor)
app.add_typer(bench.app, name="bench")
app.command()(submit.submit)
app.add_typer(jobs.app, name="jobs")
app.add_typer(grafana.app, name="grafana")


class _Redacting:
    """A stream without secrets, for what is no error of ours: usage errors quote their input."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redacted(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def main() -> None:
    atexit.register(gc.freeze)  # or Python would spend a second on torch's objects as it exits
    try:
        with redirect_stderr(cast(TextIO, _Redacting(sys.stderr))):
            app(prog_name="farreach")
    except (InputError, RunError) as error:
        print(f"farreach: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Exception:
        print(redacted(traceback.format_exc()), end="", file=sys.stderr)
        sys.exit(1)
