"""A throwaway S3 server on loopback: SeaweedFS, with one bucket and a key of its own."""

import json
import secrets
import shutil
import subprocess
import time
from pathlib import Path

from farreach.core import extras
from farreach.core.errors import InputError, RunError
from farreach.deploy.runtimes.private_ray import free_port

BUCKET = "runs"
START_SECONDS = 120


def weed_program() -> str:
    extras.require("s3", "A run in a bucket")
    if program := shutil.which("weed"):
        return program
    raise InputError("This needs SeaweedFS's `weed`: conda-forge and brew have it as `seaweedfs`.")


class S3Server:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._log = folder.resolve(), folder / "weed.log"
        key = {"accessKey": secrets.token_hex(8), "secretKey": secrets.token_hex(16)}
        identity = {"name": "farreach", "credentials": [key], "actions": ["Admin"]}
        (folder / "s3.json").touch(0o600)
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [
            f"{part}.port{grpc}"
            for part in ("master", "volume", "filer", "s3")
            for grpc in ("", ".grpc")
        ]
        free: set[int] = set()
        while len(free) < len(names):
            free.add(free_port())
        ports = dict(zip(names, free, strict=True))
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{ports['s3.port']}",  # which would come first
            "AWS_ACCESS_KEY_ID": key["accessKey"],
            "AWS_SECRET_ACCESS_KEY": key["secretKey"],
            "AWS_SESSION_TOKEN": "",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._command = [
            *(
                weed_program(),
                "-logtostderr",
                "server",
                "-dir=.",
                "-ip=127.0.0.1",
                "-master.telemetry=false",
            ),
            *("-master.volumeSizeLimitMB=1024", "-volume.max=64", "-master.resumeState"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        self.start()

    def start(self) -> None:
        """Returns once it takes writes."""
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError

        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                self._command, stdout=log, stderr=log, cwd=self._folder
            )
        keys = (self.environment[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"))
        client = boto3.Session(*keys, region_name="us-east-1").client(
            "s3",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            config=Config(retries={"total_max_attempts": 1}),
        )
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket=BUCKET)
                client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")
                return
            except (BotoCoreError, ClientError):
                time.sleep(0.2)
        self.close()
        raise RunError(f"SeaweedFS did not start. See {self._log}.")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
