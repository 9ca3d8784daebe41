"""`farreach grafana`: gets the dashboard into Grafana."""

import json
from typing import Annotated

import typer

app = typer.Typer(help="Install or print the Grafana dashboard.", no_args_is_help=True)


@app.command()
def push(
    url: Annotated[str, typer.Option(help="Grafana's address.")] = "http://127.0.0.1:3000",
    prometheus: Annotated[
        str | None,
        typer.Option(
            help="Prometheus's address, as the Grafana server reaches it.",
            show_default="the one that it has, or http://127.0.0.1:9090",
        ),
    ] = None,
    user: Annotated[str, typer.Option(help="Whose password it is.")] = "admin",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the dashboard even if it has been edited.")
    ] = False,
) -> None:
    """Make or update the data source, the folder and the dashboard.

    Logs in with FARREACH_GRAFANA_TOKEN or, without one, FARREACH_GRAFANA_PASSWORD.
    """
    from farreach.deploy.monitoring import grafana

    print(grafana.push(url, prometheus, user, overwrite))


@app.command()
def export() -> None:
    """Print the dashboard's JSON, to import or provision it yourself."""
    from farreach.deploy.monitoring.dashboard import dashboard

    print(json.dumps(dashboard(), indent=2))
