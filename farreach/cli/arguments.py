"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Source = Annotated[
    str, typer.Argument(metavar="PRESET|FILE.yaml", help="A preset's name, or a YAML file.")
]
RunDirectory = Annotated[
    Path, typer.Argument(metavar="DIR", help="A run directory, or s3://BUCKET/PREFIX.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="KEY=VALUE", help="Config keys to change, such as seed=1."),
]
Verbose = Annotated[
    bool, typer.Option("--verbose", help="Also log each worker's process and each stored rollout.")
]
Salvage = Annotated[
    bool, typer.Option("--salvage", help="Keep what is whole, say what is lost, and make it again.")
]
TrustCode = Annotated[
    bool,
    typer.Option("--trust-code", help="Run the Python that the run holds, whoever trained it."),
]
