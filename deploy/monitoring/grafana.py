"""Provisions a Grafana server. Every object has a fixed uid, so a second push changes nothing."""

import json
import logging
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

logger = logging.getLogger(__name__)

TOKEN_VARIABLE = "FARREACH_GRAFANA_TOKEN"
PASSWORD_VARIABLE = "FARREACH_GRAFANA_PASSWORD"
LOCAL_PROMETHEUS = "http://127.0.0.1:9090"

# Up to Grafana 12, a folder and a dashboard cannot have the same uid.
_FOLDER = "farreach-dashboards"
_SPARE = "farreach-runs"  # the dashboard's, on a server where a folder has its usual one
_SIGNATURE = "farreach grafana push"  # in the dashboard's history


def push(url: str, prometheus: str | None, user: str, overwrite: bool = False) -> str:
    """Makes or updates the data source, the folder and the dashboards. Returns ours' address."""
    server = parse_server_url(url, "--url", "http://127.0.0.1:3000")
    if prometheus is not None:
        prometheus = parse_server_url(prometheus, "--prometheus", LOCAL_PROMETHEUS).geturl()
    grafana = GrafanaFace(
        _credentials(user),
        host=server.netloc,
        protocol=server.scheme,
        url_path_prefix=f"{server.path}/".lstrip("/"),
        timeout=30,
    )
    try:
        _put_data_source(grafana, prometheus)
        ours = _put_ours(grafana, overwrite)
        # The charts in Ray's own dashboard are panels of this one. An existing copy is not ours.
        text, uid = generate_default_grafana_dashboard()
        if _get(grafana, f"/dashboards/uid/{uid}") is None:
            _save(grafana, json.loads(text), _folder(grafana))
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
    return f"{server.geturl()}/d/{ours}"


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


def _get(grafana: Any, path: str) -> Any:
    """None if there is no such thing."""
    try:
        return grafana.api.GET(path)
    except GrafanaClientError as error:
        if error.status_code == 404:
            return None
        raise


def _put_data_source(grafana: Any, prometheus: str | None) -> None:
    path = f"/datasources/uid/{UID}"
    if (stored := _get(grafana, path)) is None:
        source = {"uid": UID, "name": UID, "type": "prometheus", "access": "proxy"}
        grafana.datasource.create_datasource(source | {"url": prometheus or LOCAL_PROMETHEUS})
    elif prometheus not in (None, stored["url"]):
        # grafana-api's own update goes by numeric id, a route that Grafana 13 has turned off.
        # The stored fields are sent back, to keep any that an administrator has set.
        grafana.api.PUT(path, json=stored | {"url": prometheus})


def _folder(grafana: Any) -> str:
    """Its uid. Up to Grafana 11, no second folder can have the same title."""
    for uid in (_FOLDER, UID):
        if _get(grafana, f"/folders/{uid}"):
            return uid
    titled = [each["uid"] for each in grafana.api.GET("/folders") if each["title"] == UID]
    if not titled:
        grafana.folder.create_folder(UID, uid=_FOLDER)
    return str(titled[0]) if titled else _FOLDER


def _put_ours(grafana: Any, overwrite: bool) -> str:
    """Updates the dashboard in whatever folder it is, unless it is edited. Returns its uid."""
    for uid in (UID, _SPARE):
        stored = _get(grafana, f"/dashboards/uid/{uid}")
        if stored is None or stored["meta"].get("isFolder"):  # this route finds folders too
            continue
        content = dashboard() | {"uid": uid}
        if _drawn(stored["dashboard"]) == content:
            return uid
        if overwrite or not _is_edited(grafana, stored["dashboard"]):
            _save(grafana, content, stored["meta"].get("folderUid", ""))
        else:
            logger.warning(
                "The dashboard was edited in Grafana, so it is left as it is. To update it, save "
                "yours as a copy and push with --overwrite."
            )
        return uid
    folder = _folder(grafana)
    uid = _SPARE if folder == UID else UID
    _save(grafana, dashboard() | {"uid": uid}, folder)
    return uid


def _is_edited(grafana: Any, stored: dict[str, Any]) -> bool:
    """Whether anyone but `push` has changed it since it was installed or last pushed."""
    if stored["version"] == 1:
        return False
    history = f"/dashboards/uid/{stored['uid']}/versions"
    if (_get(grafana, f"{history}/{stored['version']}") or {}).get("message") == _SIGNATURE:
        return False
    first = _get(grafana, f"{history}/1")
    return first is None or _drawn(first["data"]) != _drawn(stored)


def _drawn(content: dict[str, Any]) -> dict[str, Any]:
    """Without what belongs to one server."""
    return {key: value for key, value in content.items() if key not in ("id", "version")}


def _save(grafana: Any, content: dict[str, Any], folder: str) -> None:
    grafana.dashboard.update_dashboard(
        {
            "dashboard": _drawn(content),
            "folderUid": folder,
            "overwrite": True,
            "message": _SIGNATURE,
        }
    )
