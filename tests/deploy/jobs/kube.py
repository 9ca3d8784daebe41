"""A real Kubernetes API server, with no controller, operator or kubelet behind it."""

import base64
import json
import secrets
import ssl
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import requests

from farreach.deploy.runtimes.private_ray import free_port
from tests.deploy.jobs.servers import eventually, program, serving, threaded


@dataclass
class Kube:
    folder: Path
    url: str
    admin_token: str

    @property
    def certificate(self):
        return self.folder / "apiserver.crt"

    def kubeconfig(self, token, url=None):
        cluster = {"server": url or self.url, "certificate-authority": str(self.certificate)}
        path = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        document = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
        }
        path.write_text(json.dumps(document))
        return path

    def kubectl(self, *arguments, stdin=None):
        config, cache = self.kubeconfig(self.admin_token), self.folder / "cache"
        command = [program("kubectl"), f"--kubeconfig={config}", f"--cache-dir={cache}", *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    def call(self, method, path, body=None, *, token=None, expect=(200, 201)):
        """As the administrator, and under strict validation."""
        kind = "merge-patch+json" if method == "PATCH" else "json"
        response = requests.request(
            method,
            self.url + path,
            json=body,
            params={"fieldValidation": "Strict"} if body else {},
            headers={
                "Authorization": f"Bearer {token or self.admin_token}",
                "Content-Type": f"application/{kind}",
            },
            verify=self.certificate,
        )
        assert expect is None or response.status_code in expect, response.text
        return response


@contextmanager
def api_server(folder):
    etcd, apiserver = program("etcd"), program("kube-apiserver")
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, key = free_port(), folder / "accounts.key"
    kube = Kube(folder, f"https://127.0.0.1:{port}", secrets.token_hex())
    subprocess.run(["openssl", "genrsa", "-out", key], check=True, capture_output=True)
    (folder / "tokens.csv").write_text(f"{kube.admin_token},admin,1,system:masters\n")
    store = [
        etcd,
        f"--data-dir={folder / 'etcd'}",
        "--unsafe-no-fsync",
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
    ]
    server = [
        apiserver,
        f"--etcd-servers={client}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={folder}",
        "--authorization-mode=RBAC",
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        f"--token-auth-file={folder / 'tokens.csv'}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-account-issuer=test",
    ]
    with serving(store, folder / "etcd.log"), serving(server, folder / "apiserver.log"):
        eventually(lambda: kube.call("GET", "/readyz", expect=None).ok)
        yield kube


@contextmanager
def kubelet(kube, logs):
    """Registers the node `test`, whose stand-in kubelet serves `logs[pod]` and nothing else.

    A list of texts is served one a request, with each but the last broken off.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, route, _, pod, *_ = self.path.split("/")
            if route != "containerLogs" or pod not in logs:  # getContainerLogs, pkg/kubelet/server
                self.send_error(404)
                return
            answers = logs[pod]
            answers = [answers] if isinstance(answers, str) else answers
            lines = answers[0].splitlines(keepends=True)
            if "timestamps=true" in self.path:  # as pkg/kubelet/kuberuntime/logs writes them
                lines = [f"2026-01-01T00:00:00.{ord(at[0]):09}Z {at}" for at in lines]
            self.send_response(200)
            if len(answers) > 1:
                self.send_header("Content-Length", "9999")
                del answers[0]
            self.end_headers()
            self.wfile.write("".join(lines).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(kube.certificate, kube.folder / "apiserver.key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    with threaded(server) as port:
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        kube.call("POST", "/api/v1/nodes", {"metadata": {"name": "test"}, "status": status})
        try:
            yield
        finally:
            kube.call("DELETE", "/api/v1/nodes/test")


def scheduler(kube):
    """The real one."""
    options = [f"--kubeconfig={kube.kubeconfig(kube.admin_token)}", "--leader-elect=false"]
    command = [program("kube-scheduler"), *options, "--secure-port=0"]
    return serving(command, kube.folder / "scheduler.log")


def mount(pod, config_maps, folder):
    """Writes the volume `files` of a pod's spec, as a kubelet would."""
    contents = {}
    for each in config_maps:
        content = {key: text.encode() for key, text in each.get("data", {}).items()}
        content |= {key: base64.b64decode(text) for key, text in each["binaryData"].items()}
        assert sum(map(len, content.values())) <= 2**20  # ValidateConfigMap, in the API server
        contents[each["metadata"]["name"]] = content
    (volume,) = (each for each in pod["volumes"] if each["name"] == "files")
    for source in volume["projected"]["sources"] if "projected" in volume else [volume]:
        for item in source["configMap"]["items"]:
            (path := folder / item["path"]).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents[source["configMap"]["name"]][item["key"]])
