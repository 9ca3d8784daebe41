"""Grafana's HTTP API under /grafana. A refusal names its error in Grafana's source, or its page."""

import base64
import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer

ADMINS = ("Bearer admin", f"Basic {base64.b64encode(b'admin:secret').decode()}")


def found(thing):
    return (404, None) if thing is None else (200, thing)


class Grafana(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/grafana"
        self.major = 12
        self.sources, self.folders, self.dashboards = {}, {}, {}  # by uid: JSON, title, saves

    def route(self, method, path, body):
        match method, *path.strip("/").split("/"):
            case "GET", "datasources", "uid", uid:
                return found(self.sources.get(uid))
            case "POST", "datasources":
                names = [each["name"] for each in self.sources.values()]
                if body["uid"] in self.sources or body["name"] in names:
                    return 409, None  # ErrDataSourceUidExists, ErrDataSourceNameExists
                return self.put_source(body["uid"], body)
            case "PUT", "datasources", "uid", uid if uid in self.sources:
                return self.put_source(uid, body)
            case "GET", "folders":
                return 200, [{"uid": uid, "title": title} for uid, title in self.folders.items()]
            case "GET", "folders", uid if uid in self.folders:
                return 200, {"uid": uid, "title": self.folders[uid]}
            case "POST", "folders":
                return self.make_folder(body["uid"], body["title"])
            case "POST", "dashboards", "db":
                return self.save(body)
            case "GET", "dashboards", "uid", uid if uid in self.dashboards:
                last = self.dashboards[uid][-1]
                return 200, {"dashboard": last["data"], "meta": {"folderUid": last["folderUid"]}}
            case "GET", "dashboards", "uid", uid if uid in self.folders and self.one_table:
                return 200, {"dashboard": {"uid": uid, "version": 1}, "meta": {"isFolder": True}}
            case "GET", "dashboards", "uid", uid, "versions", number:  # Dashboard Versions HTTP API
                return found(dict(enumerate(self.dashboards.get(uid, ()), 1)).get(int(number)))
        return 404, None

    @property
    def one_table(self):
        """For folders and dashboards: pkg/services/dashboards/database/database.go."""
        return self.major < 13

    def put_source(self, uid, body):
        if not {"type", "access"} <= body.keys():  # required by Add- and UpdateDataSourceCommand
            return 400, None
        self.sources[uid] = body
        return 200, None

    def make_folder(self, uid, title):
        if uid in self.folders or (uid in self.dashboards and self.one_table):
            return 409, None  # ErrFolderWithSameUIDExists
        if title in self.folders.values() and self.major < 12:
            return 409, None  # ErrFolderSameNameExists
        self.folders[uid] = title
        return 200, None

    def save(self, body):
        content, folder = body["dashboard"], body.get("folderUid", "")
        saves = self.dashboards.get(uid := content["uid"], [])
        if not re.fullmatch(r"[\w-]{1,40}", uid):  # ErrDashboardInvalidUid, ErrDashboardUidTooLong
            return 400, None
        if content.get("id"):  # ErrDashboardNotFound, as the id is another server's
            return 404, None
        if folder and folder not in self.folders:  # ErrFolderNotFound
            return 400, None
        if self.one_table and uid in self.folders:  # ErrDashboardTypeMismatch
            return 400, {"message": "Dashboard cannot be changed to a folder"}
        if saves and content.get("version") != len(saves) and not body.get("overwrite"):
            return 412, None  # ErrDashboardVersionMismatch
        data = content | {"id": 7, "version": len(saves) + 1}
        save = {"data": data, "message": body.get("message", ""), "folderUid": folder}
        self.dashboards[uid] = [*saves, save]
        return 200, None


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        if (who := self.headers["Authorization"]) in ADMINS:
            path = self.path.removeprefix("/grafana/api")
            status, body = self.server.route(self.command, path, sent)
        else:
            status, body = 403 if who == "Bearer viewer" else 401, None
        self.send_response(status)
        self.end_headers()
        plain = {"message": self.responses[status][0]}
        self.wfile.write(json.dumps(plain if body is None else body).encode())

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass
