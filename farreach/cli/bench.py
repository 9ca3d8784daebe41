"""`farreach bench`: each study writes `results.json`."""

import logging
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from farreach.cli.arguments import Overrides, RunDirectory, Source, TrustCode
from farreach.core.errors import InputError
from farreach.rundir.results import Row, table, write_results

app = typer.Typer(no_args_is_help=True, help="Measure speed, scaling and resilience.")

Out = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="For results.json. By default a new folder under runs/."),
]
Backend = StrEnum("Backend", ["files", "redis", "two-redis", "s3"])
Mode = StrEnum("Mode", ["collection", "training"])
Comparison = StrEnum("Comparison", ["actor", "replay", "sac", "sac-ray", "mrn", "learner", "far"])
Device = StrEnum("Device", ["cuda", "cpu"])
WholeRun = StrEnum("WholeRun", ["point-maze", "ant", "visual-maze", "cmd1"])
Factor = StrEnum("Factor", ["actors", "shards", "learners", "nodes"])


def _open(out: str | None, study: str) -> Path:
    from farreach.rundir.destination import destination

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("farreach.bench").setLevel(logging.INFO)
    folder = destination(out, f"bench-{study}")
    if any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose another --out.")
    return folder


def _close(folder: Path, study: str, rows: Sequence[Row], **about: Any) -> None:
    from farreach.core import machine

    path = write_results(
        folder, study, machine.hardware(), rows, versions=machine.versions(), **about
    )
    print(f"{table(rows)}\nResults: {path}")


def _public(words: Sequence[str] | None) -> list[str]:
    return [word for word in words or () if "://" not in word]  # a URL may hold a password


@app.command()
def speed(
    row: Annotated[list[Comparison] | None, typer.Option(help="By default all.")] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Turns that each side takes.")] = 5,
    seconds: Annotated[
        float, typer.Option(min=0.01, max=600, help="Scales the length of each side's turn.")
    ] = 2,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="The seed of data and training.")] = 0,
    out: Out = None,
) -> None:
    """farreach beside Gymnasium, Stable-Baselines3, TorchRL, RLlib and its own limits."""
    from farreach.bench.speed import study
    from farreach.bench.speed.turns import Effort
    from farreach.core import machine

    names, rows = list(dict.fromkeys(map(str, row or Comparison))), []
    study.check(names)
    folder, about = _open(out, "speed"), {"seed": seed, "peers": study.peer_versions()}
    for more in study.measure(names, Effort(repeats, seconds, seed)):
        rows += more
        write_results(folder, "speed", machine.hardware(), rows, **about)  # in case it is stopped
    _close(folder, "speed", rows, **about)


@app.command()
def rendering(out: Out = None) -> None:
    """Frames and steps a second of the arm tasks, on one core."""
    from farreach.bench.rendering import measure

    _close(_open(out, "rendering"), "rendering", measure())


@app.command()
def act(
    directory: RunDirectory,
    calls: Annotated[int, typer.Option(min=1, max=100_000, help="Calls in each repeat.")] = 1000,
    out: Out = None,
    trust_code: TrustCode = False,
) -> None:
    """The time of one `policy.act` on one state, while a process spins on every core."""
    import torch

    from farreach.bench.acting import measure
    from farreach.config.stored import Stored
    from farreach.rundir.run import Run

    values = Stored(Run(directory)).values
    about = {"task": values["task.name"], "method": values["method"], "calls": calls}
    folder, threads = _open(out, "act"), torch.get_num_threads()
    _close(folder, "act", measure(directory, calls, trust_code), torch_threads=threads, **about)


@app.command()
def replay(out: Out = None) -> None:
    """The cost of sampling from ten million transitions, against a hundred thousand."""
    from farreach.bench.replay import measure

    _close(_open(out, "replay"), "replay", measure())


@app.command()
def learner(source: Source, overrides: Overrides = None, out: Out = None) -> None:
    """Updates a second on saved batches. The batches are kept, for a bare GPU machine."""
    from farreach.bench import learner as study
    from farreach.bench.recording import record
    from farreach.config.load import load_experiment, parse_overrides
    from farreach.core.threads import torch_threads
    from farreach.deploy.runtimes.launch import local_demands
    from farreach.deploy.training.plan import make_plan

    plan = make_plan(load_experiment(source, parse_overrides(overrides or [])))
    config, folder = plan.experiment.config, _open(out, "learner")
    device = "cuda" if any(each.gpus for each in local_demands(plan)) else "cpu"
    with torch_threads(config.learners.cpus):
        study.save(folder / "batches.npz", config.method, plan.recipe, record(plan))
        rows = study.measure(folder / "batches.npz", device)
    _close(folder, "learner", rows, config=[source, *_public(overrides)])


@app.command()
def gpu(
    overrides: Overrides = None,
    run: Annotated[list[WholeRun] | None, typer.Option(help="By default all.")] = None,
    device: Annotated[Device, typer.Option(help="With cpu, the runs are small.")] = Device.cuda,
    out: Out = None,
) -> None:
    """Whole runs on one GPU: their time, their success and the device's idle share."""
    from farreach.bench import gpu as study
    from farreach.core import machine

    hardware, names = study.hardware(device), list(dict.fromkeys(map(str, run or WholeRun)))
    folder, rows = _open(out, "gpu"), []
    about = {"versions": machine.versions(), "config": study.settings(device) + _public(overrides)}
    for each in study.measure(names, overrides or [], folder, device):
        rows.append(each)
        write_results(folder, "gpu", hardware, rows, **about)  # in case it is stopped
    print(f"{table(rows)}\nResults: {folder / 'results.json'}")


@app.command()
def actors(
    overrides: Overrides = None,
    count: Annotated[
        list[str] | None, typer.Option(help="An actors.count. By default 16, auto, 8 and 1.")
    ] = None,
    wait: Annotated[float, typer.Option(min=0, max=10, help="Seconds that a step waits.")] = 0.02,
    repeats: Annotated[int, typer.Option(min=1, help="Seeds.")] = 1,
    out: Out = None,
) -> None:
    """How soon each actors.count reaches far goals in a point maze whose steps wait."""
    from farreach.bench.actors import demand
    from farreach.core import machine

    counts = list(dict.fromkeys(count or ["16", "auto", "8", "1"]))
    words = [*demand.settings(wait), *(overrides or [])]
    demand.check(words, counts)
    folder, about = _open(out, "actors"), {"wait": wait}
    for rows in demand.measure(words, counts, repeats, folder):
        write_results(folder, "actors", machine.hardware(), rows, **about)  # in case it is stopped
    _close(folder, "actors", rows, config=_public(overrides), **about)


@app.command()
def driver(
    count: Annotated[
        list[int] | None, typer.Option(min=1, max=4096, help="By default 100 and 1,000.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Windows.")] = 3,
    seconds: Annotated[float, typer.Option(min=1, help="The length of a window.")] = 8,
    out: Out = None,
) -> None:
    """The driver's share of a core with stand-in actors, which only send receipts."""
    from farreach.bench.actors.stand_ins import measure

    folder, counts = _open(out, "driver"), list(dict.fromkeys(count or [100, 1000]))
    _close(folder, "driver", list(measure(counts, repeats, seconds, folder)))


@app.command()
def soak(source: Source = "point-maze", overrides: Overrides = None, out: Out = None) -> None:
    """Memory and disk once replay is full, over a run of ten times the usual length."""
    from farreach.bench.soak import measure

    folder = _open(out, "soak")
    rows = measure(source, overrides or [], folder)
    _close(folder, "soak", rows, config=[source, *_public(overrides)])


@app.command()
def chaos(
    overrides: Overrides = None,
    faults: Annotated[int, typer.Option(min=1, help="Faults over all back ends.")] = 52,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the faults, and of training.")] = 0,
    backend: Annotated[
        list[Backend] | None, typer.Option(help="By default files and redis.")
    ] = None,
    compare: Annotated[bool, typer.Option(help="Also train an undisturbed run.")] = True,
    out: Out = None,
) -> None:
    """Kill and freeze every part of a point-maze run, and audit its episodes."""
    from farreach.bench.chaos import measure, require_sound

    folder, backends = (
        _open(out, "chaos"),
        list(dict.fromkeys(map(str, backend or [Backend.files, Backend.redis]))),
    )
    rows = measure(overrides or [], folder, faults, seed, backends, compare)
    _close(folder, "chaos", rows, seed=seed, config=_public(overrides))
    require_sound(rows)


@app.command()
def salvage(
    overrides: Overrides = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of training.")] = 0,
    out: Out = None,
) -> None:
    """Damage a point-maze run's log in three ways, fail its Redis over, and finish each."""
    from farreach.bench.salvage import measure, require_sound

    folder = _open(out, "salvage")
    rows = measure([f"seed={seed}", *(overrides or [])], folder)
    _close(folder, "salvage", rows, seed=seed, config=_public(overrides))
    require_sound(rows)


@app.command()
def scaling(
    source: Source,
    overrides: Overrides = None,
    mode: Annotated[list[Mode] | None, typer.Option(help="By default both.")] = None,
    vary: Annotated[list[Factor] | None, typer.Option(help="By default all.")] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Windows of collection, or seeds.")] = 3,
    seconds: Annotated[
        float, typer.Option(min=1, help="The length of a window of collection.")
    ] = 10,
    target: Annotated[float, typer.Option(min=0, max=1, help="Farthest-bin success.")] = 0.9,
    out: Out = None,
) -> None:
    """Vary actors, shards, learners and nodes, each from 1 up to what the config has."""
    from farreach.analysis.figures.scaling_plot import plot_scaling
    from farreach.bench.scaling import Study, measure
    from farreach.config.load import parse_overrides
    from farreach.core import machine

    modes, factors = [*map(str, mode or Mode)], [*map(str, vary or Factor)]
    study = Study(
        source, parse_overrides(overrides or []), modes, factors, repeats, seconds, target
    )
    study.experiment({})
    folder = _open(out, "scaling")
    rows = measure(study, folder)
    _close(folder, "scaling", rows, target=target, config=[source, *_public(overrides)])
    plot_scaling(rows, machine.hardware(), folder / "scaling.png")
    print(f"Plot: {folder / 'scaling.png'}")
