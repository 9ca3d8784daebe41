"""`farreach runs`: lists a folder of runs, tells two apart, and frees their space."""

import json
import sys
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from farreach.core.errors import InputError, RunError

if TYPE_CHECKING:
    from farreach.catalogue.listing import Listed

_DAY = 86400


class _ListsByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = args and args[0] in (*self.commands, "--help")
        return super().parse_args(ctx, args if named else ["list", *args])


app = typer.Typer(
    cls=_ListsByDefault, help="List, compare and clean runs. `runs [DIR]` is `runs list [DIR]`."
)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder with runs, at any depth.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Task = Annotated[str | None, typer.Option(metavar="NAME", help="Only runs of this task.")]
Method = Annotated[str | None, typer.Option(metavar="NAME", help="Only runs of this method.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Only runs with this value. May be repeated."),
]
OlderThan = Annotated[
    float | None,
    typer.Option(metavar="DAYS", min=0, help="Only runs that last trained so long ago."),
]


@app.command("list")
def list_runs(
    folder: Folder = Path("runs"),
    state: Annotated[
        Literal["finished", "running", "stopped", "failed", "damaged"] | None,
        typer.Option(help="Only runs in this state."),
    ] = None,
    task: Task = None,
    method: Method = None,
    where: Where = None,
    older_than: OlderThan = None,
    as_json: Json = False,
) -> None:
    """Show each run's state, task, method, headline figure, size and age, oldest first."""
    runs = [
        run
        for run in _chosen(folder, task, method, where, older_than)
        if state in (None, run.state)
    ]
    if as_json:
        print(json.dumps([_as_json(run) for run in runs], indent=2))
    elif runs:
        head = ("RUN", "STATE", "TASK", "METHOD", "SEED", "SIZE", "AGE", "RESULT")
        _print_table([head, *map(_cells, runs)])
    else:
        print(f"No run in {folder} fits.", file=sys.stderr)


@app.command()
def diff(
    first: Annotated[Path, typer.Argument(metavar="A", help="A run directory.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="Another.")],
    as_json: Json = False,
) -> None:
    """Show the keys, input files and code in which two runs differ."""
    from farreach.catalogue.differences import differences, shown

    found = differences(first, second)
    if as_json:
        print(json.dumps(found, indent=2))
    elif found:
        rows = [(key, *map(shown, values)) for key, values in found.items()]
        _print_table([("KEY", str(first), str(second)), *rows])
    else:
        print("They have the same keys, input files and code.")


@app.command()
def clean(
    folder: Folder = Path("runs"),
    yes: Annotated[bool, typer.Option("--yes", help="Remove it. Otherwise only show it.")] = False,
    task: Task = None,
    method: Method = None,
    where: Where = None,
    older_than: OlderThan = None,
) -> None:
    """Free the logs and old checkpoints of finished runs, which still load, evaluate and report."""
    from farreach.catalogue.cleaning import Cleaner

    cleaner, total, failures = Cleaner(), 0, 0
    for run in _chosen(folder, task, method, where, older_than):
        if run.state != "finished":
            print(_printable(f"{run.path}: left alone, as its state is {run.state}."))
            continue
        try:
            spare = cleaner.survey(run.path)
            spare = cleaner.clean(run.path) if yes and spare.sizes else spare
        except (InputError, RunError, OSError) as error:
            print(_printable(f"{run.path}: not cleaned. {error}"))
            failures += 1
            continue
        if parts := [f"{name} ({_size(size)})" for name, size in spare.sizes.items()]:
            print(_printable(f"{run.path}: {', '.join(parts)}"))
        if spare.note:
            print(_printable(f"{run.path}: {spare.note}"))
        total, failures = total + sum(spare.sizes.values()), failures + spare.failed
    if not total:
        print("Nothing to remove.")
    else:
        done = f"Removed {_size(total)}." if yes else f"Add --yes to remove {_size(total)}."
        print(f"{done} Training such a run further then needs `resume --salvage`.")
    if failures:
        raise RunError(f"{failures} of the finished runs cannot be cleaned whole, as said above.")


def _chosen(
    folder: Path, task: str | None, method: str | None, where: list[str] | None, days: float | None
) -> "list[Listed]":
    from farreach.catalogue.listing import list_runs

    runs = [
        run
        for run in list_runs(folder.expanduser())
        if task in (None, run.task)
        and method in (None, run.method)
        and (days is None or time.time() - run.modified >= days * _DAY)
    ]
    if not where:
        return runs
    from farreach.catalogue.differences import having

    if not all("=" in word for word in where):
        raise InputError("--where takes KEY=VALUE, such as seed=1.")
    wanted = {key: text for key, _, text in (word.partition("=") for word in where)}
    if len(wanted) < len(where):
        raise InputError("--where names a key twice, and a run has one value. Remove one.")
    paths = having([run.path for run in runs], wanted)
    return [run for run in runs if run.path in paths]


def _as_json(run: "Listed") -> dict[str, Any]:
    modified = datetime.fromtimestamp(run.modified, UTC).isoformat(timespec="seconds")
    return vars(run) | {"path": str(run.path), "modified": modified}


def _cells(run: "Listed") -> tuple[str, ...]:
    named = ("-" if each is None else str(each) for each in (run.task, run.method, run.seed))
    result = run.problem or ("-" if run.value is None else f"{run.value:.3f} {run.figure}")
    age = max(0.0, time.time() - run.modified)
    units = ((2 * _DAY, _DAY, "d"), (7200, 3600, "h"), (0, 60, "min"))
    since = next(f"{age // unit:.0f} {name}" for least, unit, name in units if age >= least)
    return str(run.path), run.state, *named, _size(run.bytes), since, result


def _size(count: int) -> str:
    unit, name = (1e9, "GB") if count >= 1e9 else (1e6, "MB") if count >= 1e6 else (1e3, "kB")
    return f"{count / unit:.1f} {name}"


def _printable(text: str) -> str:
    """A folder's name may hold a line break, or bytes that are no UTF-8."""
    return text if text.isprintable() else repr(text)[1:-1]


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    """Plain columns, which are never cut short and which `grep` can read."""
    lines = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
