"""Starts a Ray that listens on loopback alone, asks nobody anything, and leaves nothing behind."""

import logging
import os
import secrets
import socket
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from farreach.core.errors import RunError
from farreach.core.scratch import scratch_folder

logger = logging.getLogger(__name__)

OBJECT_STORE_BYTES = 512 * 2**20  # it carries only rollouts and batches on their way
_MOST_QUOTED = 400  # characters


def private_environment(scratch: Path) -> dict[str, str]:
    """Variables for Ray's own processes, which take `scratch` for their home."""
    # Without this file the dashboard asks cloud metadata services where it runs, even with usage
    # statistics off.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(scratch),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite the name: stay on loopback
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
        "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program starves the run
    }


@contextmanager
def patched_environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def ray_said(error: Exception) -> str:
    """Its first paragraph on one line. Ray goes on to quote whole logs."""
    words = " ".join(str(error).strip().partition("\n\n")[0].split())
    return words[:_MOST_QUOTED].rstrip(".") or type(error).__name__


@contextmanager
def private_ray(cpus: int, gpus: int, dashboard: bool) -> Iterator[dict[str, str]]:
    """Yields the variables that its workers should have."""
    with ExitStack() as stack:
        try:
            environment = stack.enter_context(_running(cpus, gpus, dashboard))
        except Exception as error:  # Ray raises several types, `Exception` itself among them
            raise RunError(
                f"Ray did not start: {ray_said(error)}. Check for RAY_ variables in the "
                "environment, for room in /tmp, for a low `ulimit -n` or `ulimit -u`, and for "
                "other work that leaves it too little CPU. runtime=inline needs no Ray."
            ) from None
        yield environment


@contextmanager
def _running(cpus: int, gpus: int, dashboard: bool) -> Iterator[dict[str, str]]:
    # In /tmp whatever TMPDIR says: Ray's socket paths leave 39 bytes for this one.
    with scratch_folder("/tmp") as scratch:
        # Ray opens the folder that it is given to every user, so that one lies inside ours.
        name = str(scratch / "ray")
        variables = private_environment(scratch)
        for_ray_alone = {
            "HOME": variables.pop("HOME"),
            "TMPDIR": str(scratch),
            "OPENBLAS_NUM_THREADS": "1",
        }
        tempfile.gettempdir()  # settles this process's own, before TMPDIR changes
        for fixed in ("AUTOSCALER_METRIC_PORT", "DASHBOARD_METRIC_PORT"):
            for_ray_alone[fixed] = str(free_port())
        with patched_environment(variables):
            import ray
            from ray._private import ray_constants
            from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

            # Ray keeps the first token that it reads, which may be a real cluster's.
            forget_token = AuthenticationTokenLoader.instance().reset_cache
            forget_token()
            ray_constants.ENABLE_RAY_CLUSTER = False  # in case the caller had imported Ray already
            try:
                with patched_environment(for_ray_alone):
                    context = ray.init(
                        address="local",
                        num_cpus=cpus,
                        num_gpus=gpus,
                        object_store_memory=OBJECT_STORE_BYTES,
                        include_dashboard=dashboard,
                        dashboard_port=free_port() if dashboard else None,
                        logging_level=logging.CRITICAL,  # it logs a traceback of what it raises
                        _temp_dir=name,
                    )
                logging.getLogger("ray").setLevel(logging.ERROR)
                if context.dashboard_url:
                    token = scratch / "token"
                    token.touch(0o600)
                    token.write_text(variables["RAY_AUTH_TOKEN"])
                    logger.info(
                        "Ray dashboard: http://%s (token in %s)", context.dashboard_url, token
                    )
                yield {"HOME": str(Path.home())}
            finally:
                started = _processes_of(name)
                _kill(started, "autoscaler/")  # Ray would wait a second for it, and then kill it
                ray.shutdown()
                forget_token()
                _kill(started)  # a frozen worker outlives Ray's own shutdown
                _await_end(started)


def _kill(processes: list[psutil.Process], named: str = "") -> None:
    for process in processes:
        with suppress(psutil.Error):
            if not named or named in " ".join(process.cmdline()[:3]):
                process.kill()


def _await_end(processes: list[psutil.Process]) -> None:
    """In a container nobody may reap orphans, so a zombie counts as ended."""
    deadline = time.monotonic() + 1
    for process in processes:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)
    psutil.wait_procs(processes, timeout=0)


def _processes_of(scratch: str) -> list[psutil.Process]:
    """Ray's processes, which name its folder, and theirs; not the caller's other children."""
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(scratch in word for word in child.cmdline()):
                found += [child, *child.children(recursive=True)]
    return found
