"""`farreach collect`."""

from pathlib import Path
from typing import Annotated

import typer

import farreach
from farreach.cli.arguments import Overrides, RunDirectory, TrustCode


def collect(
    directory: RunDirectory,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE.npz|NAME-v0", help="An .npz file, or a Minari data set's folder."
        ),
    ],
    overrides: Overrides = None,
    episodes: Annotated[
        int | None, typer.Option(metavar="N", help="Episodes to play. By default 100.")
    ] = None,
    explore: Annotated[
        bool, typer.Option("--explore", help="Act as in training, with its noise.")
    ] = False,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Chooses starts, goals and noise. By default 0.")
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Write the episodes that the run's replay holds.")
    ] = False,
    trust_code: TrustCode = False,
) -> None:
    """Write episodes of a run's policy, or its replay, as a data set."""
    from farreach.config.load import parse_overrides

    written = farreach.collect(
        directory,
        out,
        parse_overrides(overrides or []),
        episodes=episodes,
        explore=explore,
        seed=seed,
        replay=replay,
        trust_code=trust_code,
    )
    print(written)
