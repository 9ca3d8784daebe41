"""`farreach doctor`: tries each thing that a run needs, and says what to do about what fails."""

import shutil
import time
from collections.abc import Callable

from farreach.core.errors import RunError


def _machine() -> str:
    from farreach.core import machine

    return machine.hardware()


def _packages() -> str:
    from farreach.core import machine

    return ", ".join(f"{name} {version}" for name, version in machine.versions().items())


def _torch() -> str:
    import torch

    from farreach.deploy.runtimes.gpus import usable_gpus

    names = [torch.cuda.get_device_name(index) for index in range(usable_gpus("auto"))]
    torch.ones(2, device="cuda" if names else "cpu").sum().item()
    if names:
        return f"learners run on {', '.join(names)}"
    cpu_build = torch.version.cuda is None and shutil.which("nvidia-smi")
    return "learners run on the CPU" + ("; for the GPU, install a CUDA torch" if cpu_build else "")


def _simulate(preset: str) -> None:
    from contextlib import closing

    import numpy as np

    from farreach.config.load import load_experiment

    task = load_experiment(preset).build_task()
    with closing(task.simulate(1)) as simulation:
        simulation.reset(task.training_pairs(np.random.default_rng(0), 1), 0)
        if simulation.step(np.ones((1, task.spec.action_size))).observation.std() == 0:
            raise RunError(f"{preset} gave a blank observation")


def _physics() -> str:
    _simulate("point-maze")
    return "MuJoCo steps a maze"


def _rendering() -> str:
    from farreach.envs.rendering import backend

    _simulate("reach")
    return f"{backend()} draws a picture"


def _ray() -> str:
    from farreach.deploy.runtimes.private_ray import private_ray

    began = time.monotonic()
    with private_ray(cpus=1, gpus=0, dashboard=False):
        return f"a private Ray starts in {time.monotonic() - began:.0f} s"


_CHECKS: tuple[tuple[str, Callable[[], str], str | None], ...] = (
    # The last entry says what is lost if a run can do without it.
    ("machine", _machine, None),
    ("packages", _packages, None),
    ("torch", _torch, None),
    ("physics", _physics, None),
    ("rendering", _rendering, "Only tasks seen as pictures need it."),
    ("ray", _ray, None),
)


def doctor() -> None:
    """Check this machine: torch, GPUs, MuJoCo, rendering and Ray."""
    failed = []
    for name, check, optional in _CHECKS:
        try:
            verdict, text = "ok", check()
        except Exception as error:  # whatever it is, the user wants to read it and go on
            verdict, text = "warn" if optional else "FAIL", f"{error} {optional or ''}"
            failed += [] if optional else [name]
        print(f"{verdict:4}  {name:9}  {text}", flush=True)
    if failed:
        raise RunError(f"Training will not work until this is mended: {', '.join(failed)}.")
