"""A throwaway `redis-server` that keeps what it has acknowledged."""

import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import redis

from farreach.core.errors import InputError, RunError
from farreach.deploy.runtimes.private_ray import free_port


def redis_program() -> str:
    if program := shutil.which("redis-server"):
        return program
    raise InputError("This needs redis-server: `apt-get install redis-server`, or brew's `redis`.")


class RedisServer:
    def __init__(self, folder: Path, *options: str, host: str = "127.0.0.1") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.host, self.port = host, free_port()
        self._log = folder / "redis.log"
        self.url = f"redis://{host}:{self.port}/0"
        self._command = [
            *(redis_program(), "--bind", host, "--port", str(self.port), "--dir", str(folder)),
            *("--appendonly", "yes", "--appendfsync", "always", "--save", "", *options),
        ]
        self.start()

    def start(self) -> None:
        with self._log.open("w") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log)
        while self._process.poll() is None:
            with suppress(OSError), socket.create_connection((self.host, self.port), 1):
                return
            time.sleep(0.02)
        lines = self._log.read_text(errors="replace").strip().splitlines()
        said = lines[-1].rstrip(".") if lines else f"exit status {self._process.returncode}"
        raise RunError(f"redis-server did not start: {said}. Mend that, or see {self._log}.")

    def ask(self, *words: object) -> Any:
        with redis.Redis(self.host, self.port) as client:
            return client.execute_command(*words)

    def follow(self, primary: "RedisServer") -> None:
        primary.ask("CONFIG", "SET", "repl-diskless-sync-delay", 0)
        self.ask("REPLICAOF", primary.host, primary.port)
        while self.ask("INFO")["master_link_status"] != "up":
            time.sleep(0.02)

    def take_over(self, primary: "RedisServer", seconds: float) -> None:
        """As on a managed service: the primary turns read-only, and later its address leads here.

        Connections that were open stay with the old one, as they do when a name is repointed.
        """
        self.ask("REPLICAOF", "NO", "ONE")
        primary.ask("REPLICAOF", self.host, self.port)
        time.sleep(seconds)
        for server, port in ((primary, free_port()), (self, primary.port)):
            server.ask("CONFIG", "SET", "port", port)
            server.port, server.url = port, f"redis://{server.host}:{port}/0"

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
