"""Provisions a Grafana server. Every object has a fixed uid, so a second push changes nothing."""

import json
import os
import re
from typing import Any

from grafana_api.grafana_api import GrafanaClientError, GrafanaException
from grafana_api.grafana_face import GrafanaFace
from ray.dashboard.modules.metrics.grafana_dashboard_factory import (
    generate_default_grafana_dashboard,
)

from farreach.core.errors import InputError
from farreach.deploy.monitoring.dashboard import UID, dashboard
from farreach.deploy.server_url import parse_server_url

TOKEN_VARIABLE = "FARREACH_GRAFANA_TOKEN"
PASSWORD_VARIABLE = "FARREACH_GRAFANA_PASSWORD"


def push(url: str, prometheus: str, user: str) -> str:
    """Makes or updates the data source, the folder and the dashboards. Returns ours' address."""
    server = parse_server_url(url, "--url", "http://127.0.0.1:3000")
    prometheus = parse_server_url(prometheus, "--prometheus", "http://127.0.0.1:9090").geturl()
    grafana = GrafanaFace(
        _credentials(user),
        host=server.netloc,
        protocol=server.scheme,
        url_path_prefix=f"{server.path}/".lstrip("/"),
        timeout=30,
    )
    try:
        _put_data_source(grafana, prometheus)
        if not _exists(grafana, f"/folders/{UID}"):
            grafana.folder.create_folder(UID, uid=UID)
        _put_dashboard(grafana, dashboard())
        # The charts in Ray's own dashboard are panels of this one. An existing copy is not ours.
        text, uid = generate_default_grafana_dashboard()
        if not _exists(grafana, f"/dashboards/uid/{uid}"):
            _put_dashboard(grafana, json.loads(text))
    except GrafanaException as error:
        advice = {
            401: f"Check {TOKEN_VARIABLE}, or --user and {PASSWORD_VARIABLE}.",
            403: "The account needs the Admin role, to write a data source.",
            404: "Check that --url is Grafana's, with its sub-path if it has one.",
        }.get(error.status_code, "See Grafana's log.")
        said = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise InputError(f"Grafana at {server.geturl()} answered: {said}. {advice}") from None
    except OSError as error:  # `requests` raises these for a page that is not JSON too
        raise InputError(
            f"No Grafana API answers at {server.geturl()} ({type(error).__name__}). "
            "Check --url, and any port-forward."
        ) from None
    return f"{server.geturl()}/d/{UID}"


def _credentials(user: str) -> str | tuple[bytes, bytes]:
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        if not re.fullmatch("[!-~]+", token):  # `requests` would quote it, in a traceback
            raise InputError(
                f"{TOKEN_VARIABLE} has a line break, a space or another character that no token "
                "has. Copy the token again, alone and on one line."
            )
        return token
    if password := os.environ.get(PASSWORD_VARIABLE):
        return os.fsencode(user), os.fsencode(password)  # `requests` takes text for Latin-1
    raise InputError(
        f"Set {TOKEN_VARIABLE} to a service account's token, or {PASSWORD_VARIABLE} to the "
        "password of --user."
    )


def _exists(grafana: Any, path: str) -> bool:
    try:
        grafana.api.GET(path)
    except GrafanaClientError as error:
        if error.status_code == 404:
            return False
        raise
    return True


def _put_data_source(grafana: Any, prometheus: str) -> None:
    source = {"uid": UID, "name": UID, "type": "prometheus", "access": "proxy", "url": prometheus}
    path = f"/datasources/uid/{UID}"
    if _exists(grafana, path):
        # grafana-api's own update goes by numeric id, a route that Grafana 13 has turned off.
        # The stored fields are sent back, to keep any that an administrator has set.
        grafana.api.PUT(path, json=grafana.api.GET(path) | source)
    else:
        grafana.datasource.create_datasource(source)


def _put_dashboard(grafana: Any, content: dict[str, Any]) -> None:
    content.pop("id", None)  # an id belongs to one server
    grafana.dashboard.update_dashboard({"dashboard": content, "folderUid": UID, "overwrite": True})
