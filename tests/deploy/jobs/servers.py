"""Starts real servers on loopback, and ends them by their own ids."""

import select
import shutil
import socket
import socketserver
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

import psutil
import pytest

ROOT = Path(__file__).parents[3]
_CONDA = (
    "micromamba create -p .tools -c conda-forge kubernetes-server etcd kubernetes-client kustomize"
)
_DEBIAN = {"prometheus": "prometheus", "promtool": "prometheus", "redis-server": "redis-server"}


def program(name):
    install = f"apt-get install {_DEBIAN[name]}" if name in _DEBIAN else _CONDA
    return shutil.which(name) or pytest.skip(f"needs {name}: {install}")


def eventually(condition, seconds=120):
    """The first true value of `condition`. A refused connection counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if value := condition():
                return value
        time.sleep(0.25)
    pytest.fail(f"still false after {seconds} s")


@contextmanager
def serving(command, log, **options):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, **options)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            for member in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


@contextmanager
def threaded(server):
    """Runs an `http.server`, and gives its port."""
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def dropping_proxy(port, dropped):
    """Passes connections on to `port`, and cuts each WebSocket once it has carried a message."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server:
                other, answer = {self.request: server, server: self.request}, b""
                while not (b" 101 " in answer[:16] and answer.partition(b"\r\n\r\n")[2]):
                    source = select.select(list(other), [], [])[0][0]
                    if not (data := source.recv(2**16)):
                        return
                    other[source].sendall(data)
                    answer += data if source is server else b""
            dropped()

    return threaded(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay))
